#include "client/transport/agent_state.h"

#include <utility>

#include "absl/time/clock.h"

namespace opjudge {
namespace {

// A job that ends within this time of an interruption is taken to end because of it.
constexpr absl::Duration kWindingDown = absl::Minutes(1);

}  // namespace

AgentState::AgentState(SessionOptions options, const Connection* connection, Observer& observer)
    : options_(std::move(options)),
      connection_(connection),
      observer_(observer),
      quota_(connection != nullptr ? options_.max_spill_bytes : UINT64_MAX) {}

void AgentState::Join(Ledger& ledger) {
  ledger.SetMaxStall(absl::ToChronoMilliseconds(options_.max_stall));
  std::lock_guard lock(mutex_);
  ledgers_.insert(&ledger);
}

void AgentState::Leave(Ledger& ledger) {
  std::lock_guard lock(mutex_);
  ledgers_.erase(&ledger);
}

void AgentState::Interrupt() {
  std::lock_guard lock(mutex_);
  interrupted_at_ = absl::Now();
  for (Ledger* ledger : ledgers_) ledger->CountInterruption();
}

void AgentState::EndIntake() {
  std::lock_guard lock(mutex_);
  if (!intake_ended_at_) intake_ended_at_ = absl::Now();
}

bool AgentState::intake_ended() const {
  std::lock_guard lock(mutex_);
  return intake_ended_at_.has_value();
}

std::optional<absl::Duration> AgentState::Patience(bool process_waits) const {
  std::lock_guard lock(mutex_);
  if (!intake_ended_at_) return process_waits ? std::optional(options_.patience) : std::nullopt;
  const bool interrupted = *intake_ended_at_ - interrupted_at_ < kWindingDown;
  return interrupted ? absl::ZeroDuration() : options_.patience;
}

}  // namespace opjudge
