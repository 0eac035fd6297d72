// The start of capture's shared memory: what capture and the agent tell each other without a
// message. It outlives a crash of either.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "common/shared_memory.h"

namespace opjudge {

// All zeros, as in fresh shared memory, is the initial state.
class Ledger {
 public:
  // Blobs lie past this offset.
  static constexpr uint64_t kBytes = uint64_t{1} << 20;

  static Ledger& In(const SharedMemory& memory);

  // Called by the agent: the first `calls` calls have their verdicts, so their blobs may be reused.
  void Settle(uint64_t calls);
  // Called by the agent: no more verdicts will come, for this reason.
  void Abandon(std::string_view reason);

  uint64_t settled() const { return settled_.load(std::memory_order_acquire); }
  bool abandoned() const { return abandoned_.load(std::memory_order_acquire); }
  std::string reason() const;

  // Sleeps until `calls` calls are settled, the agent gives up, or a while has passed.
  void Await(uint64_t calls, std::chrono::milliseconds timeout);

  // Called by capture for each call that is owed a verdict, whether or not it can be sent.
  void CountCaptured() { captured_.fetch_add(1, std::memory_order_relaxed); }
  uint64_t captured() const { return captured_.load(std::memory_order_relaxed); }

 private:
  void Wake();

  std::atomic<uint64_t> settled_;
  std::atomic<uint32_t> changes_;  // the futex
  std::atomic<bool> abandoned_;
  std::array<char, 1024> reason_;
  alignas(64) std::atomic<uint64_t> captured_;
};

}  // namespace opjudge
