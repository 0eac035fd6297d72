#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <stop_token>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "client/transport/attendance.h"
#include "client/transport/captured_process.h"
#include "client/transport/stream.h"

namespace opjudge {

// Gets one process's calls to a remote server, over as many streams as it takes.
//
// The calls in the spool are older than those in memory, so a stream takes the spool if that has
// any, and else is live. A second thread spills, but never beside a live stream, which borrows
// the memory that spilling would release.
class Relay {
 public:
  Relay(CapturedProcess& process, Attendance& attendance);

  // Returns when the server has all calls and the account, or with the reason for giving up.
  absl::Status Deliver();
  // Why calls that were spilled could not be read back, if so.
  const absl::Status& loss() const { return loss_; }

 private:
  absl::Status DeliverWithRetries();
  // Empty if the stream has ended as it should, but there is more to deliver.
  std::optional<Stream::Outcome> RunStream();
  std::optional<Stream::Outcome> RunLive(Stream& stream);
  std::optional<Stream::Outcome> RunSpilled(Stream& stream, uint64_t end);
  absl::Status Settle(std::span<const v1::Verdict* const> verdicts);

  // After each failed stream, and whenever the server has done its work.
  void NoteFailure(const Stream::Outcome& failure);
  void NoteSuccess();

  void SpillWhenNeeded(const std::stop_token& stop);
  // Returns how long to rest. Needs `mutex_`.
  absl::Duration SpillOnce();
  // Whether the calls were spilled. Tells the user if not.
  bool Spilled(const absl::Status& status);

  CapturedProcess& process_;
  const Connection& connection_;
  Attendance& attendance_;
  absl::Status loss_;

  // For the threads that deliver.
  absl::Time failing_since_ = absl::InfiniteFuture();
  std::optional<Stream::Fault> told_fault_;

  // From a failed stream until the server gives a verdict or a stream goes live.
  std::atomic<bool> away_ = false;
  // What may be spilled while the spool is delivered: half of what leaves it. So the training moves
  // on, and the spool still runs dry.
  std::atomic<int64_t> credit_bytes_ = 0;
  // Keeps the spilling thread from taking the mutex over and over.
  std::atomic<bool> wants_mutex_ = false;

  std::mutex mutex_;  // guards writing to the spool, and what follows
  Stream* live_ = nullptr;
  bool yielded_ = false;                // the live stream was cancelled so as to spill
  std::optional<uint64_t> yielded_at_;  // how many calls were released the last time
};

}  // namespace opjudge
