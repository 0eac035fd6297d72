#include "cli/child.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <string_view>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace opjudge {
namespace {

// Returns an error number.
int CheckRunnable(const std::string& path) {
  if (access(path.c_str(), X_OK) != 0) return errno;
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored) ? EISDIR : 0;
}

absl::Status CannotRun(std::string_view name, std::string_view cause) {
  return absl::InvalidArgumentError(
      absl::StrCat("cannot run '", name, "': ", cause,
                   "; after -- name a program and its arguments, such as: python train.py"));
}

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& string : strings) pointers.push_back(string.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

absl::StatusOr<std::string> FindProgram(const std::string& name) {
  if (name.contains('/')) {
    if (const int error = CheckRunnable(name)) return CannotRun(name, std::strerror(error));
    return name;
  }
  const char* path = std::getenv("PATH");
  for (const std::string_view folder : absl::StrSplit(path ? path : "/bin:/usr/bin", ':')) {
    std::string candidate = absl::StrCat(folder.empty() ? "." : folder, "/", name);
    if (CheckRunnable(candidate) == 0) return candidate;
  }
  return CannotRun(name, "not found on PATH");
}

absl::StatusOr<Child> Child::Start(const std::string& program, std::vector<std::string> arguments,
                                   const std::map<std::string, std::string>& variables,
                                   const sigset_t& signal_mask, int input) {
  std::vector<std::string> environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(*entry, std::strcspn(*entry, "="));
    if (!variables.contains(name)) environment.emplace_back(*entry);
  }
  for (const auto& [name, value] : variables) environment.push_back(absl::StrCat(name, "=", value));

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &signal_mask);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (input >= 0) posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  pid_t pid = 0;
  const int error = posix_spawn(&pid, program.c_str(), &actions, &attributes,
                                Pointers(arguments).data(), Pointers(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) return CannotRun(arguments.front(), std::strerror(error));
  return Child(pid);
}

void Child::Forward(const siginfo_t& signal) const {
  // A terminal signals the whole group, except that its hang-up goes to the session's leader alone.
  const bool leader_hang_up = signal.si_signo == SIGHUP && getsid(0) == getpid();
  const bool from_terminal = signal.si_code == SI_KERNEL && !leader_hang_up;
  const bool from_child = signal.si_code == SI_USER && signal.si_pid == pid_;
  if (from_child || (from_terminal && getpgid(pid_) == getpgrp())) return;
  kill(pid_, signal.si_signo);
}

std::optional<int> Child::Reap() const {
  int status = 0;
  if (waitpid(pid_, &status, WNOHANG) != pid_) return std::nullopt;
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace opjudge
