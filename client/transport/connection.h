#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "common/file_descriptor.h"
#include "common/shared_memory.h"
#include "common/tls/identity.h"
#include "proto/opjudge/v1/service.grpc.pb.h"

namespace opjudge {

// The way to a server, shared by all streams. Safe to call from many threads.
class Connection {
 public:
  // Offers a memory to the server, and returns its name there.
  using ShareFunction = std::function<uint64_t(std::shared_ptr<SharedMemory>)>;

  // Connects on first use, and again whenever it must. May ask for a passphrase on the terminal,
  // and warns on standard error of a certificate that expires soon or a key that others can read.
  static absl::StatusOr<Connection> Remote(std::string address, const TlsOptions& tls);
  // To a server in this process, at the other end of `socket`, which must not block.
  static Connection Embedded(FileDescriptor socket, ShareFunction share);

  // Returns the run's name. Fails within seconds if the server is away or refuses this client.
  absl::StatusOr<std::string> OpenRun(const v1::OpenRunRequest& request) const;

  // Whether an error of this code may pass by itself.
  bool IsTransient(absl::StatusCode code) const;
  // One line with the cause and the cure of a failed RPC. May take seconds.
  absl::Status Explain(const absl::Status& failure) const;

  bool embedded() const { return share_ != nullptr; }
  uint64_t Share(std::shared_ptr<SharedMemory> memory) const { return share_(std::move(memory)); }
  // Call it for each RPC: once the certificates have been renewed, it leads to a new connection.
  v1::JudgeService::Stub& stub() const;

 private:
  class Line;

  Connection() = default;

  std::unique_ptr<v1::JudgeService::Stub> embedded_stub_;
  ShareFunction share_;
  std::string address_;
  std::shared_ptr<Line> line_;
};

absl::Status FromGrpc(const grpc::Status& status);

}  // namespace opjudge
