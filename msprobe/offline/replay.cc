#include "msprobe/offline/replay.h"

#include <optional>
#include <utility>

#include "absl/status/status_macros.h"
#include "msprobe/offline/crew.h"
#include "msprobe/offline/progress.h"
#include "msprobe/offline/schedule.h"

namespace opjudge::msprobe {
namespace {

constexpr absl::Duration kRefresh = absl::Milliseconds(100);
constexpr size_t kOutcomesAtATime = 1024;

bool IsInterrupted(Signals& signals) {
  const std::optional<siginfo_t> signal = signals.Await(absl::ZeroDuration());
  return signal && !IsIgnored(signal->si_signo);
}

absl::Status HandOver(Schedule& schedule, const Replay::Consumer& consume) {
  while (true) {
    std::vector<Outcome> ready;
    while (ready.size() < kOutcomesAtATime) {
      std::optional<Outcome> outcome = schedule.Next();
      if (!outcome) break;
      ready.push_back(*std::move(outcome));
    }
    if (ready.empty()) return absl::OkStatus();
    ABSL_RETURN_IF_ERROR(consume(ready));
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Replay>> Replay::Start(const ReplayOptions& options,
                                                      const std::string& command) {
  std::unique_ptr<Replay> replay(new Replay(options));
  ABSL_ASSIGN_OR_RETURN(
      replay->judging_,
      Judging::Start(options.judging, command, std::bind_front(&Inbox::Add, &replay->inbox_)));
  return replay;
}

absl::Status Replay::Run(const Dump& dump, std::span<const Job> jobs, const Consumer& consume) {
  Agent& agent = judging_->agent();
  Schedule schedule(jobs);
  const auto work = [&]() -> absl::Status {
    Progress progress(jobs.size());
    Crew crew({.agent = agent.name(),
               .dump = dump,
               .jit_compile = options_.jit_compile,
               .runs_backward = options_.runs_backward,
               .signal_mask = signals_.original_mask()},
              options_.devices, options_.drivers, jobs, schedule, inbox_);
    while (true) {
      ABSL_RETURN_IF_ERROR(HandOver(schedule, consume));
      if (schedule.is_over()) break;
      progress.Show(schedule.finished());
      ABSL_RETURN_IF_ERROR(crew.Work(kRefresh));
      if (IsInterrupted(signals_)) return absl::CancelledError("the check was interrupted");
    }
    crew.Dismiss();
    return absl::OkStatus();
  };
  absl::Status status = work();
  if (!status.ok()) {
    status.Update(HandOver(schedule, consume));
    status.Update(consume(schedule.TakeRest()));
    agent.Interrupt();
  }
  agent.EndIntake();
  while (!agent.AwaitDrained(kRefresh)) {
    if (IsInterrupted(signals_)) agent.Abort();
  }
  judging_->AdviseOnRecording();
  return status;
}

}  // namespace opjudge::msprobe
