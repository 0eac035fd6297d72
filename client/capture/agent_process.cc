#include "client/capture/agent_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <cerrno>
#include <stdexcept>
#include <string_view>
#include <system_error>

#include "client/capture/fork.h"

namespace opjudge {
namespace {

constexpr int kLifelineDescriptor = 3;

pid_t Spawn(const std::vector<std::string>& command, int lifeline) {
  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (const std::string& word : command) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, lifeline, kLifelineDescriptor);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t pid = -1;
  const int error = posix_spawn(&pid, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    throw std::system_error(error, std::generic_category(), "cannot run " + command[0]);
  return pid;
}

}  // namespace

AgentProcess::AgentProcess(const std::vector<std::string>& command)
    : fork_generation_(ForkGeneration()) {
  {
    auto [ours, theirs] = Channel::SocketPair();
    pid_ = Spawn(command, theirs.get());
    lifeline_.emplace(std::move(ours));
  }
  // "ok NAME RUN" or "error TEXT".
  const std::string answer(lifeline_->Receive().value_or("error the agent ended as it started"));
  const std::string rest = answer.substr(answer.find(' ') + 1);
  if (!answer.starts_with("ok ")) {
    Stop();
    throw std::runtime_error(rest);
  }
  name_ = rest.substr(0, rest.find(' '));
  run_ = rest.substr(name_.size() + 1);
}

AgentProcess::~AgentProcess() {
  if (fork_generation_ == ForkGeneration()) Stop();
}

void AgentProcess::Stop() {
  if (lifeline_) lifeline_->Shutdown();
  TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
}

}  // namespace opjudge
