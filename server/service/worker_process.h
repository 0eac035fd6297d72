// One life of an `opjudge-worker`. proto/opjudge/v1/local.proto has the protocol.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/channel.h"
#include "common/shared_memory.h"
#include "server/service/batch.h"

namespace opjudge {

// What a worker must know of the stream that a call came on.
struct WorkContext {
  uint64_t id = 0;
  std::shared_ptr<SharedMemory> memory;
  std::string standard;
  std::atomic<bool> closed = false;
};

// After any error the process is gone. The code says how: Aborted for a signal, DeadlineExceeded
// for a time-out, Cancelled for `stop`, and FailedPrecondition otherwise. The message completes
// the sentence "the worker ...".
class WorkerProcess {
 public:
  // Returns when the worker is ready.
  static absl::StatusOr<std::unique_ptr<WorkerProcess>> Start(
      const std::string& program, const std::vector<std::string>& plugins, int threads,
      std::stop_token stop);
  ~WorkerProcess();

  // Completes the sentence "the plugin ..." if one did not load. The worker runs without it.
  const std::string& complaint() const { return complaint_; }

  // Adds a verdict for each of `calls` to `batch`, or none.
  absl::Status Judge(const std::shared_ptr<const WorkContext>& context,
                     std::span<v1::Call* const> calls, absl::Duration timeout, Batch& batch);

 private:
  WorkerProcess(pid_t pid, FileDescriptor socket, std::stop_token stop);

  absl::Status Send(std::string_view request, int descriptor, absl::Duration timeout);
  absl::StatusOr<std::string_view> Receive(absl::Duration timeout);
  absl::Status ExplainEnd();
  void Kill();

  pid_t pid_;  // 0 once reaped
  Channel channel_;
  std::stop_token stop_;
  absl::flat_hash_map<uint64_t, std::weak_ptr<const WorkContext>> mapped_;
  std::string request_bytes_;
  std::string complaint_;
};

// Tries the plugin in a worker of its own, since loading it may crash. The error is for the user.
absl::Status CheckPlugin(const std::string& program, const std::string& plugin);

}  // namespace opjudge
