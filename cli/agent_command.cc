#include "cli/agent_command.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "absl/strings/str_cat.h"
#include "cli/judging.h"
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

}  // namespace

int AgentCommand(const JudgingOptions& options) {
  if (!HasControlChannel()) return RefuseAsAgent("only a Judge starts an agent; use `opjudge run`");
  fcntl(kControlDescriptor, F_SETFD, FD_CLOEXEC);
  Channel control(FileDescriptor{kControlDescriptor});

  // Ctrl-C is for the user's program, which may still want its verdicts.
  const Signals never_awaited({SIGINT});
  const auto judging = Judging::Start(options, "");
  if (!judging.ok()) return Refuse(control, judging.status().message());
  Agent& agent = (*judging)->agent();
  control.Send(absl::StrCat("ok ", agent.name(), " ", (*judging)->run()));
  while (control.Receive()) {
  }

  agent.EndIntake();
  while (!agent.AwaitDrained(absl::Hours(1))) {
  }
  return (*judging)->findings().error().ok() ? 0 : kExitMisusedOrIncomplete;
}

int RefuseAsAgent(std::string_view error) {
  if (!HasControlChannel()) return Fail(absl::InvalidArgumentError(error));
  Channel control(FileDescriptor{kControlDescriptor});
  return Refuse(control, error);
}

}  // namespace opjudge
