#include "cli/run_command.h"

#include <cstdio>
#include <cstdlib>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "cli/child.h"
#include "cli/installation.h"
#include "cli/judging.h"
#include "cli/messages.h"
#include "cli/signals.h"
#include "cli/status_line.h"
#include "server/report/summary.h"

namespace opjudge {
namespace {

constexpr absl::Duration kRefresh = absl::Milliseconds(200);
// Longer than torchrun gives its ranks.
constexpr absl::Duration kGrace = absl::Seconds(40);
constexpr absl::Duration kStragglerGrace = absl::Seconds(10);

void AppendShellWord(std::string* out, std::string_view word) {
  if (!word.empty() && word.find_first_of(" \t\n\"'\\$`&|;<>()*?[]{}#~!") == word.npos) {
    absl::StrAppend(out, word);
  } else {
    absl::StrAppend(out, "'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'");
  }
}

std::map<std::string, std::string> CaptureVariables(const Agent& agent,
                                                    const std::string& selection) {
  std::string python_path = BootFolder();
  const char* inherited = std::getenv("PYTHONPATH");
  if (inherited != nullptr && *inherited != '\0') absl::StrAppend(&python_path, ":", inherited);
  return {{"OPJUDGE_AGENT", agent.name()},
          {"OPJUDGE_SELECTION", selection},
          {"PYTHONPATH", python_path}};
}

// Attends to signals and the status line while the command runs and the agent drains.
class Supervisor {
 public:
  Supervisor(Signals& signals, Judging& judging) : signals_(signals), judging_(judging) {}

  // Returns the command's exit status, or 0 if `fail_fast` has ended it.
  int AwaitExit(const Child& child, bool fail_fast) {
    std::optional<absl::Time> ended_at;
    while (true) {
      ShowProgress("");
      if (fail_fast && !ended_at && judging_.findings().any_failed()) {
        ended_at = absl::Now();
        child.Signal(SIGTERM);
      }
      if (ended_at && absl::Now() - *ended_at > kGrace) child.Signal(SIGKILL);
      const std::optional<siginfo_t> signal = signals_.Await(kRefresh);
      if (!signal) continue;
      if (signal->si_signo == SIGCHLD) {
        if (const std::optional<int> status = child.Reap()) return ended_at ? 0 : *status;
        continue;
      }
      child.Forward(*signal);
      if (signal->si_signo == SIGTSTP) Pause();
    }
  }

  // Gives captured processes that outlive the command a while to end. Returns how many have not.
  int AwaitStragglers() {
    const absl::Time deadline = absl::Now() + kStragglerGrace;
    int running = 0;
    while ((running = judging_.agent().CountRunning()) > 0 && absl::Now() < deadline) {
      ShowProgress("; waiting for processes that outlive the command");
      if (signals_.Await(kRefresh)) break;
    }
    return running;
  }

  void Drain() {
    Agent& agent = judging_.agent();
    agent.EndIntake();
    while (!agent.AwaitDrained(kRefresh)) {
      ShowProgress("; waiting for the last verdicts");
      const std::optional<siginfo_t> signal = signals_.Await(absl::ZeroDuration());
      if (!signal) continue;
      const int number = signal->si_signo;
      if (number == SIGTSTP) Pause();
      const bool ends =
          number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
      if (ends && !IsIgnored(number)) agent.Abort();
    }
    line_.Hide();
  }

 private:
  void ShowProgress(std::string_view suffix) {
    const std::string progress = judging_.findings().Progress();
    if (!progress.empty()) line_.Show(absl::StrCat("opjudge: ", progress, suffix));
  }

  void Pause() {
    line_.Hide();
    Suspend();
  }

  Signals& signals_;
  Judging& judging_;
  StatusLine line_;
};

// Prints the summary, and returns the exit status that the verdicts alone call for.
int Conclude(const Judging& judging) {
  const Findings& findings = judging.findings();
  if (findings.summary().calls() == 0 && findings.summary().UncheckedCounts().empty() &&
      findings.error().ok()) {
    Say("the command made no PyTorch call that opjudge could see; it must run Python, without -I, "
        "-S or -E, keep PYTHONPATH, and compute with torch");
    return kExitMisusedOrIncomplete;
  }
  const char* no_colour = std::getenv("NO_COLOR");
  const bool colour = StderrIsTerminal() && (no_colour == nullptr || *no_colour == '\0');
  const Summary& summary = findings.summary();
  std::fputs(RenderText(summary, judging.run(), colour).c_str(), stderr);
  if (!findings.error().ok()) Say(findings.error().message());
  if (summary.failed() > 0) return kExitCallFailed;
  return summary.complete() && findings.error().ok() ? 0 : kExitMisusedOrIncomplete;
}

}  // namespace

int RunCommand(const RunOptions& options) {
  const absl::StatusOr<std::string> program = FindProgram(options.command.front());
  if (!program.ok()) return Fail(program.status());

  Signals signals({SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2});
  const auto judging =
      Judging::Start(options.judging, absl::StrJoin(options.command, " ", AppendShellWord));
  if (!judging.ok()) return Fail(judging.status());

  // The command did not exist yet when these came, so it would never get them.
  while (const std::optional<siginfo_t> early = signals.Await(absl::ZeroDuration())) {
    const int number = early->si_signo;
    if (number != SIGCHLD && number != SIGTSTP && !IsIgnored(number)) return 128 + number;
  }
  const absl::StatusOr<Child> child = Child::Start(
      *program, options.command, CaptureVariables((*judging)->agent(), options.selection),
      signals.original_mask());
  if (!child.ok()) return Fail(child.status());

  Supervisor supervisor(signals, **judging);
  const int command_status = supervisor.AwaitExit(*child, options.fail_fast);
  const int stragglers = command_status == 0 ? supervisor.AwaitStragglers() : 0;
  supervisor.Drain();
  int verdict_status = Conclude(**judging);
  if (stragglers > 0) {
    Say(absl::StrCat("the check is incomplete, as ", stragglers,
                     " of the command's processes outlived it; have the command wait for them"));
    if (verdict_status == 0) verdict_status = kExitMisusedOrIncomplete;
  }
  return command_status != 0 ? command_status : verdict_status;
}

}  // namespace opjudge
