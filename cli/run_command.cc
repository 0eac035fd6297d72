#include "cli/run_command.h"

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "cli/child.h"
#include "cli/flags.h"
#include "cli/installation.h"
#include "cli/judging.h"
#include "cli/judging_flags.h"
#include "cli/messages.h"
#include "cli/offline/source.h"
#include "cli/selection_flags.h"
#include "cli/shell.h"
#include "cli/signals.h"
#include "cli/status_line.h"
#include "cli/variables.h"
#include "common/selection.h"

namespace opjudge {
namespace {

constexpr absl::Duration kRefresh = absl::Milliseconds(200);
// Longer than torchrun gives its ranks.
constexpr absl::Duration kGrace = absl::Seconds(40);
constexpr absl::Duration kStragglerGrace = absl::Seconds(10);

struct RunOptions {
  JudgingOptions judging;
  std::string selection;
  bool fail_fast = false;
  std::vector<std::string> command;
};

bool AsksToEnd(int signal) {
  const bool ends = signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
  return ends && !IsIgnored(signal);
}

std::map<std::string, std::string> CaptureVariables(const Agent& agent,
                                                    const std::string& selection) {
  std::string python_path = BootFolder();
  const std::string_view inherited = Variable("PYTHONPATH");
  if (!inherited.empty()) absl::StrAppend(&python_path, ":", inherited);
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
        judging_.agent().Interrupt();
      }
      if (ended_at && absl::Now() - *ended_at > kGrace) child.Signal(SIGKILL);
      const std::optional<siginfo_t> signal = signals_.Await(kRefresh);
      if (!signal) continue;
      if (signal->si_signo == SIGCHLD) {
        if (const std::optional<int> status = child.Reap()) return ended_at ? 0 : *status;
        continue;
      }
      child.Forward(*signal);
      if (AsksToEnd(signal->si_signo)) judging_.agent().Interrupt();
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
      if (signal->si_signo == SIGTSTP) Pause();
      if (AsksToEnd(signal->si_signo)) agent.Abort();
    }
    line_.Hide();
  }

 private:
  void ShowProgress(std::string_view suffix) {
    std::string progress = judging_.findings().Progress();
    if (const uint64_t bytes = judging_.agent().stored_bytes(); bytes > 0) {
      absl::StrAppend(&progress, progress.empty() ? "" : ", ", (bytes >> 20) + 1, " MiB on disk");
    }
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
    judging.AdviseOnRecording();
    return kExitMisusedOrIncomplete;
  }
  const int exit_status = findings.Conclude(judging.run());
  judging.AdviseOnRecording();
  return exit_status;
}

int RunAndJudge(const RunOptions& options) {
  const absl::StatusOr<std::string> program = FindProgram(options.command.front());
  if (!program.ok()) return Fail(program.status());

  Signals signals({SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2});
  const auto judging = Judging::Start(options.judging, ShellCommand(options.command));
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

}  // namespace

void AddRunCommand(CLI::App& app, int& exit_status) {
  const auto options = std::make_shared<RunOptions>();
  options->judging.delivery.database = kDefaultDatabase;
  CLI::App* run = app.add_subcommand("run", "Run a command and judge its PyTorch operator calls");
  AddJudgingFlags(*run, options->judging);
  run->add_flag("--fail-fast", options->fail_fast, "End the command once a call has failed");
  AddSelectionFlags(*run, options->selection);
  run->usage("opjudge run [OPTIONS] -- COMMAND...");
  // Unlike a positional option, this leaves words such as "[a,b]" and "--" as they are.
  run->prefix_command();
  run->callback([run, options, &exit_status] {
    SettleDeliveryFlags(*run, options->judging.delivery);
    // Here, so that a mistake shows before the command starts.
    Selection::Parse(options->selection);
    options->command = run->remaining();
    if (!options->command.empty() && options->command.front() == "--") {
      options->command.erase(options->command.begin());
    } else if (!options->command.empty() && options->command.front().starts_with('-')) {
      throw CLI::ValidationError(absl::StrCat("there is no flag ", options->command.front()));
    }
    if (options->command.empty()) {
      throw CLI::ValidationError(
          "no command to run; name one, as in: opjudge run -- python train.py");
    }
    exit_status = RunAndJudge(*options);
  });
}

}  // namespace opjudge
