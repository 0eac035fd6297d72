// One life of an `opjudge-worker`. proto/opjudge/v1/local.proto has the protocol.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/channel.h"
#include "common/ledger.h"
#include "common/shared_memory.h"
#include "proto/opjudge/v1/local.pb.h"
#include "server/service/batch.h"
#include "server/service/evidence_keeper.h"
#include "server/service/memory_claim.h"
#include "server/service/worker_child.h"

namespace opjudge {

// What a worker must know of the stream that a call came on.
struct WorkContext {
  // Cancelled once `memory` may change, after which no replay of it can be trusted.
  absl::Status CheckIntact() const;

  uint64_t id = 0;
  // No process serves two owners.
  std::string owner;
  std::shared_ptr<SharedMemory> memory;
  // Set if that is a client's own, which it reuses as soon as it gives up on its verdicts.
  const Ledger* ledger = nullptr;
  std::string standard;
  // May be null.
  std::unique_ptr<EvidenceKeeper> keeper;
  std::atomic<bool> closed = false;
};

// After any error the process is gone. The message completes the sentence "the worker ...", and
// the code says how:
//
//   Aborted             something else killed it
//   DeadlineExceeded    a call took too long
//   ResourceExhausted   it passed its memory limit
//   OutOfRange          it gave way, as the server had reached its ceiling
//   PermissionDenied    it could not be confined
//   Unavailable         it cannot use its GPU, and the message is a whole line for the user
//   Cancelled           `stop`, or the stream has ended
//   FailedPrecondition  it crashed, or anything else
class WorkerProcess {
 public:
  struct Options {
    std::string program;
    std::vector<std::string> plugins;
    int threads = 1;
    uint64_t memory_bytes = 0;
    // See `MemoryCeiling`.
    uint64_t ceiling_bytes = UINT64_MAX;
    // If not, a worker that cannot be confined runs all the same.
    bool must_confine = true;
    std::optional<int> gpu;
    uint64_t min_gpu_bytes = 0;
  };

  enum class Attempt : uint8_t {
    kFirst,
    kOnCpu,
    // On the CPU too. It gives way to the streams' tensors, but not to other workers.
    kWithPriority,
  };

  // Returns when the worker is ready.
  static absl::StatusOr<std::unique_ptr<WorkerProcess>> Start(const Options& options,
                                                              std::stop_token stop);
  // The same for any command line.
  static absl::StatusOr<std::unique_ptr<WorkerProcess>> Run(std::vector<std::string> command,
                                                            uint64_t memory_bytes,
                                                            std::stop_token stop);

  // Its first message. After `Start`, it completes the sentence "the plugin ..." if one did not
  // load, and the worker runs without that.
  const std::string& greeting() const { return greeting_; }
  WorkerChild& child() { return child_; }

  // Adds verdicts to `batch`, and drops their calls from the front of `calls`: all, unless there is
  // an error. Each call may take `timeout`.
  absl::Status Judge(const std::shared_ptr<const WorkContext>& context,
                     std::span<v1::Call* const>& calls, absl::Duration timeout, Batch& batch,
                     Attempt attempt);

  // Asks for the evidence against a call that has failed, and fills `data` with the evidence's.
  absl::Status Explain(const std::shared_ptr<const WorkContext>& context, const v1::Call& call,
                       uint64_t max_bytes, absl::Duration timeout, v1::WorkResponse& response,
                       Attachment& data);

  // Whether it lives, and keeps to its memory limit and the ceiling.
  absl::Status Check();
  // As of the last `Check`.
  uint64_t resident_bytes() const { return resident_.bytes(); }

  // Has the worker let go of streams that have ended. If there are any, or if `shrink` is set and
  // it has worked since the last time, it also gives back the memory that it keeps for reuse.
  absl::Status Tidy(bool shrink);

 private:
  WorkerProcess(std::vector<std::string> command, uint64_t memory_bytes,
                std::pair<FileDescriptor, FileDescriptor> sockets, std::stop_token stop);

  absl::Status Ask(const std::shared_ptr<const WorkContext>& context, v1::WorkRequest& request,
                   absl::Duration timeout);
  absl::Status ReceiveAttachment(const WorkContext& context, uint64_t bytes, absl::Duration timeout,
                                 Attachment& attachment);
  absl::Status Garbled() { return Kill(absl::FailedPreconditionError("gave a garbled answer")); }
  void NoteClosedMemories(v1::WorkRequest& request);
  absl::Status Send(const v1::WorkRequest& request, int descriptor, absl::Duration timeout);
  absl::StatusOr<std::string_view> Receive(absl::Duration timeout, const WorkContext* context);
  absl::Status ExplainEnd();
  absl::Status Kill(absl::Status reason);

  const uint64_t memory_bytes_;
  uint64_t ceiling_bytes_ = UINT64_MAX;
  // Up to this, a new process in its place would be hardly smaller.
  uint64_t modest_bytes_ = 0;
  bool has_priority_ = false;
  MemoryClaim resident_;
  WorkerChild child_;
  Channel channel_;
  std::stop_token stop_;
  absl::flat_hash_map<uint64_t, std::weak_ptr<const WorkContext>> mapped_;
  bool tidy_ = true;
  absl::Time busy_since_;
  absl::Time checked_;
  std::string request_bytes_;
  std::string greeting_;
};

}  // namespace opjudge
