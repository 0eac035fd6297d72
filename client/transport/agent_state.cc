#include "client/transport/agent_state.h"

#include <unistd.h>

#include <array>
#include <utility>

#include "absl/time/clock.h"

namespace opjudge {
namespace {

// A job that ends within this time of an interruption is taken to end because of it.
constexpr absl::Duration kWindingDown = absl::Minutes(1);

}  // namespace

bool MaySpill(const SessionOptions& options) {
  return !options.folder.empty() && options.max_spill_bytes > 0;
}

v1::Hello HelloOf(const SessionOptions& options, const std::string& client) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  v1::Hello hello;
  hello.set_run(options.run);
  hello.set_client(client);
  hello.set_host(host.data());
  return hello;
}

v1::RecordingSource SourceOf(const SessionOptions& options, const v1::Hello& hello) {
  v1::RecordingSource source;
  source.set_run(options.run);
  source.set_standard(options.standard);
  source.set_command(options.command);
  source.set_client(hello.client());
  source.set_host(hello.host());
  return source;
}

AgentState::AgentState(SessionOptions options, const Connection* connection, Observer& observer)
    : options_(std::move(options)),
      connection_(connection),
      observer_(observer),
      notices_(observer),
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
