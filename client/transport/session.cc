#include "client/transport/session.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/transport/captured_process.h"
#include "client/transport/intake.h"
#include "client/transport/relay.h"
#include "client/transport/retries.h"
#include "client/transport/stream.h"
#include "proto/opjudge/v1/local.pb.h"

namespace opjudge {
namespace {

using Fate = Attendance::Fate;

v1::Account ReadAccount(const Ledger& ledger) {
  v1::Account account;
  account.set_captured(ledger.captured());
  for (const Ledger::Tally& counted : ledger.tallies()) {
    v1::Tally& tally = *account.add_tallies();
    tally.set_kind(static_cast<v1::TallyKind>(counted.kind));
    tally.set_what(counted.what.view());
    tally.set_count(counted.count);
  }
  if (const Ledger::LastCall& last = ledger.last_call();
      !ledger.orderly_end() && !last.op.view().empty()) {
    v1::Origin& origin = *account.mutable_last_call();
    origin.set_op(last.op.view());
    origin.set_rank(last.rank);
    origin.set_step(last.step);
    origin.set_phase(static_cast<v1::Phase>(last.phase));
    origin.set_module(last.module.view());
    origin.set_source(last.source.view());
    account.set_last_call_returned(last.returned);
  }
  return account;
}

class Session {
 public:
  Session(CapturedProcess& process, Attendance& attendance, Channel& channel)
      : process_(process),
        agent_(process.agent()),
        attendance_(attendance),
        intake_([this, &channel] { TakeIn(channel); }) {}

  void Serve() {
    absl::Status status;
    if (agent_.connection() == nullptr) {
      status = Record();
    } else if (embedded()) {
      status = DeliverEmbedded();
    } else {
      status = DeliverRemote();
    }
    EndIntake(status);
    status.Update(taken_in_);
    agent_.observer().OnEnd(process_.backlog().account().value(), status);
  }

 private:
  bool embedded() const { return agent_.connection() && agent_.connection()->embedded(); }

  void TakeIn(Channel& channel) {
    taken_in_ = TakeInCalls(channel, *process_.memory(), embedded() ? Hashing::kOff : Hashing::kOn,
                            process_.backlog());
    if (!taken_in_.ok()) process_.ledger().Abandon(taken_in_.message());
    channel.Shutdown();
    process_.backlog().Close(ReadAccount(process_.ledger()));
  }

  // Waits for the process's end. After an error it runs there unchecked.
  void EndIntake(const absl::Status& status) {
    if (!status.ok()) process_.ledger().Abandon(status.message());
    if (intake_.joinable()) intake_.join();
  }

  absl::Status Record() {
    absl::Status status = FinishRecording(process_.SpoolRest());
    agent_.observer().OnRecorded(process_.ledger().released());
    return status;
  }

  absl::Status FinishRecording(absl::Status status) {
    EndIntake(status);
    const v1::Account account = process_.backlog().account().value();
    status.Update(process_.spool().Finish(account, process_.settled()));
    process_.spool().RemoveFolder();
    return status;
  }

  // This server is never away, but its database may be. The calls then wait in memory.
  absl::Status DeliverEmbedded() {
    Retries retries(*agent_.connection());
    while (true) {
      const Stream::Outcome outcome = RunEmbedded();
      if (outcome.status.ok() || outcome.fault != Stream::Fault::kAway) return outcome.status;
      agent_.notices().OnOutage(this, absl::Now(), /*refused=*/false, outcome.status.message());
      const bool process_waits = process_.backlog().awaited_end() > process_.settled();
      ABSL_RETURN_IF_ERROR(retries.Pause(outcome, agent_.Patience(process_waits), agent_.abort()));
      process_.backlog().ForgetAnswers();
    }
  }

  // The workers read the process's memory themselves.
  Stream::Outcome RunEmbedded() {
    v1::Hello hello = process_.hello();
    hello.set_shared_memory(agent_.connection()->Share(process_.memory()));
    Stream stream(*agent_.connection(), agent_.abort());
    if (!stream.Open(hello)) return stream.Finish();
    agent_.notices().OnRecovery(this);
    const auto settle = [this](auto verdicts) { return process_.Settle(verdicts); };
    return stream.Run(process_.memory(), process_.backlog(), settle);
  }

  absl::Status DeliverRemote() {
    Relay relay(process_, attendance_);
    absl::Status status = relay.Deliver();
    if (!status.ok() && MaySpill(agent_.options())) return KeepUndelivered(status);
    attendance_.Note(status.ok() ? Fate::kDelivered : Fate::kLost);
    if (!MaySpill(agent_.options())) return status;
    process_.spool().RemoveFolder();
    return relay.loss();
  }

  absl::Status KeepUndelivered(const absl::Status& cause) {
    const auto with = [&](std::string_view more) {
      return absl::Status(cause.code(), absl::StrCat(cause.message(), "; ", more));
    };
    const auto explain = [&](const absl::Status& kept) {
      return kept.ok() ? cause : with(absl::StrCat("some calls are lost, since ", kept.message()));
    };
    // First, so that the advice holds by the time that anyone reads it.
    absl::Status kept = process_.SpoolBacklog(recording::Quota::Cap::kLifted);
    process_.ledger().Defer(
        (kept.ok() ? with(agent_.options().submit_advice) : explain(kept)).message());
    if (kept.ok()) kept = process_.SpoolRest();
    kept = FinishRecording(kept);
    attendance_.Note(kept.ok() ? Fate::kKept : Fate::kLost);
    return explain(kept);
  }

  CapturedProcess& process_;
  AgentState& agent_;
  Attendance& attendance_;
  absl::Status taken_in_;
  std::jthread intake_;
};

absl::StatusOr<std::shared_ptr<SharedMemory>> MapMemory(FileDescriptor file) {
  try {
    auto memory = SharedMemory::Map(std::move(file), SharedMemory::Access::kReadWrite);
    if (memory->size() >= Ledger::kBytes) return memory;
    throw std::system_error(std::make_error_code(std::errc::invalid_argument));
  } catch (const std::system_error& error) {
    return absl::ResourceExhaustedError(
        absl::StrCat("cannot map the memory of a captured process (", error.what(),
                     "); raise the limits on address space and open files"));
  }
}

}  // namespace

void ServeSession(AgentState& agent, Attendance& attendance, Channel& channel) {
  Observer& observer = agent.observer();
  const std::optional<std::string_view> greeting = channel.Receive();
  if (!greeting) {
    attendance.Note(Fate::kLost);
    observer.OnEnd({}, absl::AbortedError("a process could not be captured, so the check is "
                                          "incomplete; its own message says why"));
    return;
  }
  v1::CaptureMessage first;
  absl::StatusOr<std::shared_ptr<SharedMemory>> memory = absl::DataLossError(
      "a captured process did not name itself; use the same opjudge for the command and in Python");
  // The name becomes that of a folder.
  if (first.ParseFromString(*greeting) && !first.client().empty() &&
      std::ranges::all_of(first.client(), absl::ascii_isxdigit)) {
    memory = MapMemory(channel.TakeDescriptor());
  }
  if (!memory.ok()) {
    channel.Shutdown();
    attendance.Note(Fate::kLost);
    observer.OnEnd({}, memory.status());
    return;
  }
  CapturedProcess process(agent, first.client(), *std::move(memory));
  Session(process, attendance, channel).Serve();
}

}  // namespace opjudge
