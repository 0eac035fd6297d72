#include "client/transport/relay.h"

#include <unistd.h>

#include <algorithm>
#include <memory>
#include <thread>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/transport/player.h"
#include "client/transport/recording/reader.h"
#include "client/transport/retries.h"
#include "common/wire/sleep.h"

namespace opjudge {
namespace {

using Cap = recording::Quota::Cap;

constexpr absl::Duration kRestWhileLive = absl::Milliseconds(100);
constexpr absl::Duration kRestWhileIdle = absl::Milliseconds(10);
constexpr absl::Duration kRestWhileFull = absl::Milliseconds(200);
// A shorter outage is not worth a line.
constexpr absl::Duration kLongestBlip = absl::Seconds(2);

}  // namespace

Relay::Relay(CapturedProcess& process, Attendance& attendance)
    : process_(process), connection_(*process.agent().connection()), attendance_(attendance) {}

absl::Status Relay::Deliver() {
  std::jthread spiller;
  if (MaySpill(process_.agent().options())) {
    spiller = std::jthread([this](const std::stop_token& stop) { SpillWhenNeeded(stop); });
  }
  return DeliverWithRetries();
}

absl::Status Relay::DeliverWithRetries() {
  AgentState& agent = process_.agent();
  Retries retries(connection_);
  while (true) {
    std::optional<Stream::Outcome> outcome = RunStream();
    if (outcome && absl::IsNotFound(outcome->status) && attendance_.OpenRunAgain().ok()) {
      agent.notices().OnRunLost();
      outcome = RunStream();
    }
    if (!outcome) {
      retries.Reset();
      continue;
    }
    if (outcome->status.ok()) {
      NoteSuccess();
      return outcome->status;
    }
    away_ = true;
    const bool process_waits = process_.backlog().awaited_end() > process_.settled();
    ABSL_RETURN_IF_ERROR(retries.Pause(*outcome, agent.Patience(process_waits), agent.abort()));
    NoteFailure(*outcome);
  }
}

std::optional<Stream::Outcome> Relay::RunStream() {
  attendance_.Announce();
  Stream stream(connection_, process_.agent().abort());
  if (!stream.Open(process_.hello())) return stream.Finish();

  wants_mutex_ = true;
  std::unique_lock lock(mutex_);
  wants_mutex_ = false;
  process_.spool().Seal();
  const std::optional<uint64_t> spilled_end = process_.spool().sealed_end();
  if (!spilled_end) live_ = &stream;
  lock.unlock();
  return spilled_end ? RunSpilled(stream, *spilled_end) : RunLive(stream);
}

std::optional<Stream::Outcome> Relay::RunLive(Stream& stream) {
  away_ = false;
  credit_bytes_ = 0;
  process_.backlog().ForgetAnswers();
  Stream::Outcome outcome = stream.Run(process_.memory(), process_.backlog(),
                                       [this](auto verdicts) { return Settle(verdicts); });
  std::lock_guard lock(mutex_);
  live_ = nullptr;
  if (!std::exchange(yielded_, false) || outcome.status.ok() ||
      outcome.fault != Stream::Fault::kAway) {
    return outcome;
  }
  // What finds no room on the disk goes live again.
  Spilled(process_.SpoolBacklog(Cap::kHolds));
  return std::nullopt;
}

std::optional<Stream::Outcome> Relay::RunSpilled(Stream& stream, uint64_t end) {
  const absl::StatusOr<std::unique_ptr<Player>> player = Player::Create();
  if (!player.ok()) return Stream::Outcome{player.status(), Stream::Fault::kOurs};
  recording::Spool& spool = process_.spool();
  recording::Reader reader(spool.folder(), process_.hello().client(),
                           {.from = {.sequence = process_.settled()}, .until = end});
  const auto note_loss = [&] {
    loss_.Update(absl::DataLossError(
        absl::StrCat("calls that were spilled to ", spool.folder().native(),
                     " are damaged or gone; give --spill a folder that nothing else changes")));
    process_.ledger().Defer(loss_.message());
  };
  Stream::Outcome outcome = (*player)->Play(reader, stream, [&](auto verdicts) {
    away_ = false;
    if (verdicts.back()->origin().sequence() + 1 != process_.settled() + verdicts.size()) {
      note_loss();
    }
    absl::Status status = Settle(verdicts);
    credit_bytes_ += static_cast<int64_t>(spool.Discard(process_.settled()) / 2);
    return status;
  });
  if (!outcome.status.ok()) return outcome;
  // A folder that is still there may only have been unreadable for now, so it is kept.
  if (!reader.status().ok() && access(spool.folder().c_str(), F_OK) == 0) {
    return Stream::Outcome{reader.status(), Stream::Fault::kOurs};
  }
  if (process_.settled() < end) note_loss();
  spool.Discard(end);
  return std::nullopt;
}

absl::Status Relay::Settle(std::span<const v1::Verdict* const> verdicts) {
  NoteSuccess();
  return process_.Settle(verdicts);
}

void Relay::NoteFailure(const Stream::Outcome& failure) {
  const absl::Time now = absl::Now();
  failing_since_ = failure.server_worked ? now : std::min(failing_since_, now);
  if (now - failing_since_ < kLongestBlip || told_fault_ == failure.fault) return;
  const bool refused = failure.fault == Stream::Fault::kRefusal;
  const absl::Status cause = refused ? failure.status : connection_.Explain(failure.status);
  if (process_.agent().notices().OnOutage(this, failing_since_, refused, cause.message())) {
    told_fault_ = failure.fault;
  } else {
    failing_since_ = absl::Now();
  }
}

void Relay::NoteSuccess() {
  failing_since_ = absl::InfiniteFuture();
  if (std::exchange(told_fault_, std::nullopt)) process_.agent().notices().OnRecovery(this);
}

bool Relay::Spilled(const absl::Status& status) {
  process_.agent().notices().OnSpillError(status);
  return status.ok();
}

void Relay::SpillWhenNeeded(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    absl::Duration rest = kRestWhileIdle;
    if (!wants_mutex_) {
      std::lock_guard lock(mutex_);
      rest = SpillOnce();
    }
    if (rest > absl::ZeroDuration()) Sleep(rest, stop);
  }
}

absl::Duration Relay::SpillOnce() {
  const Ledger& ledger = process_.ledger();
  if (live_ != nullptr) {
    // Only once for each wait, or a full disk would keep a slow call from ever finishing.
    if (ledger.pressed() && yielded_at_ != ledger.released()) {
      yielded_at_ = ledger.released();
      yielded_ = true;
      live_->Cancel();
    }
    return kRestWhileLive;
  }
  if (ledger.pressed()) {
    return Spilled(process_.SpoolBacklog(Cap::kHolds)) ? kRestWhileIdle : kRestWhileFull;
  }
  const bool away = away_;
  if (!away && credit_bytes_ <= 0) return kRestWhileIdle;
  const bool closed = process_.backlog().closed();
  const absl::StatusOr<uint64_t> bytes = process_.SpoolSome(Cap::kHolds);
  if (!Spilled(bytes.status())) return kRestWhileFull;
  if (!away) credit_bytes_ -= static_cast<int64_t>(*bytes);
  if (*bytes > 0) return absl::ZeroDuration();
  if (!closed) return kRestWhileIdle;
  // A job may go through many short processes during one outage.
  process_.memory()->Discard(Ledger::kBytes, process_.memory()->size() - Ledger::kBytes);
  return kRestWhileFull;
}

}  // namespace opjudge
