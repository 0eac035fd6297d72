// The start of capture's shared memory: what capture and the agent tell each other without a
// message. It outlives a crash of either.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "common/shared_memory.h"

namespace opjudge {

// Text in place. What is too long loses its start, since a path's end says more.
template <std::size_t Capacity>
class FixedText {
 public:
  void Set(std::string_view text) {
    size_ = text.copy(bytes_.data(), Capacity, text.size() - std::min(text.size(), Capacity));
  }
  std::string_view view() const { return {bytes_.data(), std::min(size_, Capacity)}; }

 private:
  std::size_t size_;
  std::array<char, Capacity> bytes_;
};

// All zeros, as in fresh shared memory, is the initial state.
class Ledger {
 public:
  // Blobs lie past this offset.
  static constexpr uint64_t kBytes = uint64_t{1} << 20;

  struct Tally {
    int kind;  // a TallyKind
    FixedText<240> what;
    std::atomic<uint64_t> count;
  };

  struct LastCall {
    FixedText<240> op;
    FixedText<500> module;
    FixedText<1000> source;
    uint32_t rank;
    uint64_t step;
    int phase;  // a Phase
    std::atomic<bool> returned;
  };

  static Ledger& In(const SharedMemory& memory);

  // Called by the agent: it no longer needs the blobs of the first `calls` calls.
  void Release(uint64_t calls);
  // Called by the agent: the first `calls` calls have their verdicts, which releases them too.
  void Settle(uint64_t calls);
  // Called by the agent, before it settles a call that failed.
  void CountFailure() { failures_.fetch_add(1, std::memory_order_relaxed); }
  // No more verdicts will come, for this reason, but calls are still recorded.
  void Defer(std::string_view reason);
  // Calls are neither judged nor recorded any more. The first reason stays.
  void Abandon(std::string_view reason);

  uint64_t released() const {
    return std::max(settled(), released_.load(std::memory_order_acquire));
  }
  uint64_t settled() const { return settled_.load(std::memory_order_acquire); }
  uint64_t failures() const { return failures_.load(std::memory_order_relaxed); }
  bool abandoned() const { return abandoned_.load(std::memory_order_acquire); }
  // Also true once abandoned.
  bool verdicts_ended() const { return verdicts_ended_.load(std::memory_order_acquire); }
  std::string reason() const;

  // Sleeps until `calls` calls are settled, the verdicts end, or a while has passed.
  void Await(uint64_t calls, std::chrono::milliseconds timeout);
  // Sleeps until `calls` calls are released, the agent gives up, or a while has passed.
  void AwaitRelease(uint64_t calls, std::chrono::milliseconds timeout);

  // Set by the agent: how long capture may wait for room at a stretch. Zero means for ever.
  void SetMaxStall(std::chrono::milliseconds limit) { max_stall_ms_ = limit.count(); }
  std::chrono::milliseconds max_stall() const { return std::chrono::milliseconds(max_stall_ms_); }
  // Called by the agent on Ctrl-C or the like, which a process that waits for room cannot heed.
  void CountInterruption() { ++interruptions_; }
  uint32_t interruptions() const { return interruptions_; }
  // Set by capture while its wait for room nears the limit.
  void SetPressed(bool pressed) { pressed_ = pressed; }
  bool pressed() const { return pressed_; }

  // Called by capture for each call that is owed a verdict, whether or not it can be sent.
  void CountCaptured() { captured_.fetch_add(1, std::memory_order_relaxed); }
  uint64_t captured() const { return captured_.load(std::memory_order_relaxed); }

  // A new tally, or null if there is no room. For one thread of capture at a time.
  Tally* AddTally(int kind, std::string_view what);
  std::span<const Tally> tallies() const;
  static constexpr std::size_t kMaxTallies = 2048;

  // Written by capture, and read by the agent once the process has ended.
  LastCall& last_call() { return last_call_; }
  const LastCall& last_call() const { return last_call_; }
  void MarkOrderlyEnd() { orderly_end_ = true; }
  bool orderly_end() const { return orderly_end_; }

 private:
  void Sleep(uint32_t seen_changes, std::chrono::milliseconds timeout);
  void Wake();

  std::atomic<uint64_t> settled_;
  std::atomic<uint64_t> released_;
  std::atomic<uint64_t> failures_;
  std::atomic<uint32_t> changes_;  // the futex
  std::atomic<bool> abandoned_;
  std::atomic<bool> verdicts_ended_;
  std::atomic<bool> pressed_;
  std::atomic<uint32_t> interruptions_;
  std::atomic<int64_t> max_stall_ms_;
  FixedText<1000> reason_;

  alignas(64) std::atomic<uint64_t> captured_;
  std::atomic<bool> orderly_end_;
  LastCall last_call_;
  std::atomic<std::size_t> tally_count_;
  std::array<Tally, kMaxTallies> tallies_;
};

}  // namespace opjudge
