#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <vector>

#include "common/wire/arena.h"
#include "proto/opjudge/v1/account.pb.h"
#include "proto/opjudge/v1/call.pb.h"
#include "proto/opjudge/v1/verdict.pb.h"

namespace opjudge {

struct CapturedCall {
  std::shared_ptr<Arena> arena;  // owns `call`
  v1::Call* call = nullptr;
  uint64_t message_bytes = 0;
};

struct ReceivedVerdict {
  std::shared_ptr<Arena> arena;  // owns `verdict`
  const v1::Verdict* verdict = nullptr;
};

// The calls of one process that are not yet settled. It outlives streams, and puts verdicts back
// in the order of their calls. Capture bounds its length. Safe to call from many threads.
class Backlog {
 public:
  // The calls must continue the sequence. Leaves `calls` empty.
  void Append(std::vector<CapturedCall>& calls);
  // No more calls will come.
  void Close(v1::Account account);
  // Empty until closed.
  std::optional<v1::Account> account() const;

  // Waits for calls without a verdict from sequence number `next` on, and advances it past them.
  // Empty if stopped, or if the backlog is closed and all is settled.
  std::vector<CapturedCall> AwaitCalls(uint64_t& next, const std::stop_token& stop);

  // Returns the verdict's call. Empty if no call is waiting for it.
  std::optional<CapturedCall> Answer(ReceivedVerdict verdict);

  // Removes the oldest calls, as far as they have verdicts, and returns those.
  std::vector<ReceivedVerdict> TakeSettled();

 private:
  struct Entry {
    CapturedCall call;
    ReceivedVerdict answer;
  };

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Entry> entries_;
  uint64_t first_ = 0;  // the sequence number of the first entry
  std::optional<v1::Account> account_;
};

}  // namespace opjudge
