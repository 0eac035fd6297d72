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
  uint64_t sequence() const { return call->origin().sequence(); }

  std::shared_ptr<Arena> arena;  // owns `call`
  v1::Call* call = nullptr;
  uint64_t message_bytes = 0;
  // Where its substitute goes, if the process waits for one.
  const v1::Blob* room = nullptr;
};

struct ReceivedVerdict {
  std::shared_ptr<Arena> arena;  // owns `verdict`
  const v1::Verdict* verdict = nullptr;
};

// The calls of one process whose blobs are in memory. It outlives streams, and puts verdicts back
// in the order of their calls. Whoever appends bounds its length. Safe to call from many threads.
class Backlog {
 public:
  // Sequence numbers must rise. Leaves `calls` empty.
  void Append(std::vector<CapturedCall>& calls);
  // No more calls will come here. Without an account, the process may have more elsewhere.
  void Close(std::optional<v1::Account> account);
  std::optional<v1::Account> account() const;
  bool closed() const;
  // The sequence number after the last call so far.
  uint64_t end() const;

  // Someone waits for the verdicts of all calls so far.
  void MarkAwaited();
  uint64_t awaited_end() const;

  // Waits for calls from sequence number `next` on, and advances it past them. Empty if stopped, or
  // if the backlog is closed and empty.
  std::vector<CapturedCall> AwaitCalls(uint64_t& next, const std::stop_token& stop);

  // Empty if there is no such call, or it has its verdict.
  std::optional<CapturedCall> Unanswered(uint64_t sequence);
  // Returns the verdict's call. Empty if no call is waiting for it.
  std::optional<CapturedCall> Answer(ReceivedVerdict verdict);
  // Removes the oldest calls, as far as they have verdicts, and returns those.
  std::vector<ReceivedVerdict> TakeSettled();
  // Between streams. The server repeats a verdict that it has stored.
  void ForgetAnswers();

  // These two are for while no stream runs. The first call may exceed `max_bytes`.
  std::vector<CapturedCall> Oldest(uint64_t max_bytes) const;
  void DropOldest(size_t count);

 private:
  struct Entry {
    uint64_t sequence;
    CapturedCall call;
    ReceivedVerdict answer;
  };

  // The first from `sequence` on. Needs `mutex_`.
  std::deque<Entry>::iterator Find(uint64_t sequence);
  Entry* FindUnanswered(uint64_t sequence);

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Entry> entries_;
  uint64_t end_ = 0;
  uint64_t awaited_end_ = 0;
  bool closed_ = false;
  std::optional<v1::Account> account_;
};

}  // namespace opjudge
