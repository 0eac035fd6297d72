// A tally that is counted often.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <utility>

#include "client/capture/outbox.h"

namespace opjudge {

// Looks its place in the ledger up once. It serves one outbox, and then a forked child's. Safe to
// call from many threads.
class Counter {
 public:
  Counter(opjudge_v1_TallyKind kind, std::string what) : kind_(kind), what_(std::move(what)) {}

  void Add(Outbox& outbox, uint64_t count = 1) {
    if (outbox_ != &outbox) {
      tally_ = &outbox.FindTally(kind_, what_);
      outbox_ = &outbox;
    }
    tally_.load()->count.fetch_add(count, std::memory_order_relaxed);
  }

 private:
  const opjudge_v1_TallyKind kind_;
  const std::string what_;
  std::atomic<const Outbox*> outbox_ = nullptr;
  std::atomic<Ledger::Tally*> tally_ = nullptr;
};

}  // namespace opjudge
