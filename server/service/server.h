// The front end: takes calls from agents, has workers judge them, and stores the verdicts.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/file_descriptor.h"
#include "common/shared_memory.h"
#include "server/service/blob_store.h"
#include "server/service/committer.h"
#include "server/service/gate.h"
#include "server/service/worker_pool.h"
#include "server/sink/evidence.h"
#include "server/sink/sink.h"

namespace grpc {
class Server;
class ServerBuilder;
}  // namespace grpc

namespace opjudge {

class JudgeService;

// The sink must outlive the server. Neither factory waits for the workers to start.
class Server {
 public:
  struct Options {
    WorkerPool::Options pool;
    BlobLimits limits;
    // The names that may read every owner's runs.
    std::vector<std::string> readers;
    // Of each run.
    uint64_t max_evidence_bytes = kDefaultEvidenceBytes;
  };

  // Serves on HOST:PORT those clients that the gate admits. It must outlive the server.
  static absl::StatusOr<std::unique_ptr<Server>> Listen(const Options& options, Sink& sink,
                                                        const std::string& address, Gate& gate);
  // Serves this process alone, through `Connect`.
  static absl::StatusOr<std::unique_ptr<Server>> Embed(const Options& options, Sink& sink);

  // Breaks the open streams, stores the verdicts that have been reached, and ends the workers.
  ~Server();

  // Takes no more calls, and waits up to `timeout` for those in hand to be answered.
  void Drain(absl::Duration timeout);

  // Whether a stream of this run is open.
  bool IsOpen(const Run& run) const;

  int port() const { return port_; }

  // Whether the workers have started. Empty if that is not yet known after `timeout`.
  std::optional<absl::Status> AwaitWorkers(absl::Duration timeout) {
    return pool_.AwaitStarted(timeout);
  }

  // The client's end of a new connection to an embedded server. Throws std::system_error.
  FileDescriptor Connect();
  // Lets one stream of an embedded server read `memory`. Returns its `Hello.shared_memory`.
  uint64_t Share(std::shared_ptr<SharedMemory> memory);

 private:
  Server(const Options& options, Sink& sink, Gate* gate);

  bool Start(grpc::ServerBuilder& builder);

  Committer committer_;
  WorkerPool pool_;
  Budget budget_;
  std::stop_source draining_;
  std::unique_ptr<JudgeService> service_;
  std::unique_ptr<grpc::Server> grpc_;
  int port_ = 0;
};

}  // namespace opjudge
