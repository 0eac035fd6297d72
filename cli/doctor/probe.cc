#include "cli/doctor/probe.h"

#include <csignal>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "cli/environment.h"
#include "cli/installation.h"

namespace opjudge {
namespace {

// An NPU may compile its first kernel for minutes.
constexpr absl::Duration kPatience = absl::Minutes(5);
constexpr absl::Duration kExitGrace = absl::Seconds(30);

}  // namespace

absl::StatusOr<std::unique_ptr<Probe>> Probe::Start(const std::string& python,
                                                    const std::string& device) {
  const absl::StatusOr<std::string> program = python.empty() ? FindPython() : FindProgram(python);
  if (!program.ok()) {
    if (python.empty()) return program.status();
    return absl::NotFoundError(
        absl::StrCat("there is no program '", python, "'; give --python the training's Python"));
  }
  auto [ours, theirs] = Channel::SocketPair();
  sigset_t none;
  sigemptyset(&none);
  // Under `opjudge run`, that agent would capture the probe too.
  ABSL_ASSIGN_OR_RETURN(const Child child,
                        Child::Start(*program, {*program, AssetFolder() / "probe.py", device},
                                     {{"OPJUDGE_AGENT", ""}, {"OPJUDGE_SELECTION", "include-cpu"}},
                                     none, theirs.get()));
  return std::unique_ptr<Probe>(new Probe(child, Channel(std::move(ours))));
}

Probe::~Probe() {
  if (!exit_status_) child_.Signal(SIGKILL);
  Finish();
}

absl::StatusOr<std::string> Probe::Ask(std::string_view request, std::string_view cure) {
  channel_.Send(request);
  std::optional<std::string_view> answer = channel_.Receive(absl::ToChronoMilliseconds(kPatience));
  if (!answer) {
    return absl::AbortedError(
        channel_.ended()
            ? absl::StrCat("Python ended with the status ", Finish(), "; ", cure)
            : absl::StrCat("Python hangs for ", absl::FormatDuration(kPatience), "; ", cure));
  }
  if (absl::ConsumePrefix(&*answer, "ok ")) return std::string(*answer);
  if (absl::ConsumePrefix(&*answer, "explained ")) return absl::FailedPreconditionError(*answer);
  absl::ConsumePrefix(&*answer, "error ");
  return absl::FailedPreconditionError(absl::StrCat(*answer, "; ", cure));
}

int Probe::Finish() {
  channel_.Shutdown();
  const absl::Time deadline = absl::Now() + kExitGrace;
  while (!exit_status_) {
    if (absl::Now() > deadline) child_.Signal(SIGKILL);
    absl::SleepFor(absl::Milliseconds(5));
    exit_status_ = child_.Reap();
  }
  return *exit_status_;
}

}  // namespace opjudge
