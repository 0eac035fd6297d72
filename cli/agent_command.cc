#include "cli/agent_command.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <memory>
#include <thread>

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"
#include "cli/judging.h"
#include "cli/judging_flags.h"
#include "cli/messages.h"
#include "cli/signals.h"
#include "common/channel.h"

namespace opjudge {
namespace {

constexpr int kControlDescriptor = 3;

bool HasControlChannel() {
  struct stat file{};
  return fstat(kControlDescriptor, &file) == 0 && S_ISSOCK(file.st_mode);
}

int Refuse(Channel& control, std::string_view error) {
  control.Send(absl::StrCat("error ", OneLine(error)));
  return kExitMisusedOrIncomplete;
}

int Serve(const JudgingOptions& options, bool summarises) {
  if (!HasControlChannel()) return RefuseAsAgent("only a Judge starts an agent; use `opjudge run`");
  fcntl(kControlDescriptor, F_SETFD, FD_CLOEXEC);
  Channel control(FileDescriptor{kControlDescriptor});

  // Ctrl-C is for the user's program, which may still want its verdicts.
  Signals signals({SIGINT});
  const auto judging = Judging::Start(options, "");
  if (!judging.ok()) return Refuse(control, judging.status().message());
  Agent& agent = (*judging)->agent();
  const std::jthread listener = signals.OnEach([&] { agent.Interrupt(); });
  control.Send(absl::StrCat("ok ", agent.name(), " ", (*judging)->run()));
  while (control.Receive()) {
  }

  // `Judge.close` has waited already. Any other end, as by an exception, must not hang on a server
  // that is away, unless the calls have nowhere else to go.
  if ((*judging)->may_spill()) agent.Interrupt();
  agent.EndIntake();
  while (!agent.AwaitDrained(absl::Hours(1))) {
  }
  const Findings& findings = (*judging)->findings();
  if (summarises) findings.Conclude((*judging)->run());
  // Whoever has asked for a recording knows best what is to become of it.
  if (options.record.empty()) (*judging)->AdviseOnRecording();
  return findings.error().ok() ? 0 : kExitMisusedOrIncomplete;
}

}  // namespace

void AddAgentCommand(CLI::App& app, int& exit_status) {
  const auto options = std::make_shared<JudgingOptions>();
  CLI::App* agent = app.add_subcommand("agent")->group("");
  AddJudgingFlags(*agent, *options);
  agent->add_flag("--summary");
  agent->callback([agent, options, &exit_status] {
    SettleDeliveryFlags(*agent, options->delivery);
    exit_status = Serve(*options, agent->count("--summary") > 0);
  });
}

int RefuseAsAgent(std::string_view error) {
  if (!HasControlChannel()) return Fail(absl::InvalidArgumentError(error));
  Channel control(FileDescriptor{kControlDescriptor});
  return Refuse(control, error);
}

}  // namespace opjudge
