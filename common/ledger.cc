#include "common/ledger.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <ctime>

namespace opjudge {

static_assert(sizeof(Ledger) <= Ledger::kBytes);

Ledger& Ledger::In(const SharedMemory& memory) { return *reinterpret_cast<Ledger*>(memory.data()); }

void Ledger::Release(uint64_t calls) {
  released_.store(calls, std::memory_order_release);
  Wake();
}

void Ledger::Settle(uint64_t calls) {
  settled_.store(calls, std::memory_order_release);
  Wake();
}

void Ledger::Defer(std::string_view reason) {
  if (verdicts_ended()) return;
  reason_.Set(reason);
  verdicts_ended_.store(true, std::memory_order_release);
  Wake();
}

void Ledger::Abandon(std::string_view reason) {
  Defer(reason);
  abandoned_.store(true, std::memory_order_release);
  Wake();
}

std::string Ledger::reason() const { return std::string(verdicts_ended() ? reason_.view() : ""); }

Ledger::Tally* Ledger::AddTally(int kind, std::string_view what) {
  if (tally_count_ >= kMaxTallies) return nullptr;
  Tally& tally = tallies_[tally_count_];
  tally.kind = kind;
  tally.what.Set(what);
  ++tally_count_;
  return &tally;
}

std::span<const Ledger::Tally> Ledger::tallies() const {
  return std::span(tallies_).first(std::min(tally_count_.load(), kMaxTallies));
}

void Ledger::Await(uint64_t calls, std::chrono::milliseconds timeout) {
  const uint32_t seen = changes_.load();
  if (settled() < calls && !verdicts_ended()) Sleep(seen, timeout);
}

void Ledger::AwaitRelease(uint64_t calls, std::chrono::milliseconds timeout) {
  const uint32_t seen = changes_.load();
  if (released() < calls && !abandoned()) Sleep(seen, timeout);
}

// std::atomic's own waiting does not reach across processes.
void Ledger::Sleep(uint32_t seen_changes, std::chrono::milliseconds timeout) {
  const timespec limit{.tv_sec = timeout.count() / 1000,
                       .tv_nsec = timeout.count() % 1000 * 1'000'000};
  syscall(SYS_futex, &changes_, FUTEX_WAIT, seen_changes, &limit);
}

void Ledger::Wake() {
  changes_.fetch_add(1);
  syscall(SYS_futex, &changes_, FUTEX_WAKE, INT_MAX);
}

}  // namespace opjudge
