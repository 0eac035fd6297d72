#include "server/service/worker_child.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "server/service/worker_environment.h"

namespace opjudge {
namespace {

constexpr int kChannelDescriptor = 3;
constexpr size_t kMaxOutputBytes = 4096;

std::vector<char*> Pointers(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

}  // namespace

WorkerChild::WorkerChild(std::vector<std::string> command, int socket) {
  // The server's own standard error may be a file or a terminal. What overflows the pipe is lost.
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) {
    throw std::system_error(errno, std::generic_category());
  }
  error_pipe_ = FileDescriptor(ends[0]);
  const FileDescriptor their_end(ends[1]);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, their_end.get(), STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&files, socket, kChannelDescriptor);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_addclosefrom_np(&files, kChannelDescriptor + 1);

  // In a process group of its own, the worker does not get the terminal's Ctrl-C.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);

  std::vector<std::string> environment = WorkerEnvironment();
  const int error = posix_spawn(&pid_, command.front().c_str(), &files, &attributes,
                                Pointers(command).data(), Pointers(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw std::system_error(error, std::generic_category());
}

std::optional<int> WorkerChild::ExitStatus() {
  int status = 0;
  if (!exit_status_ && waitpid(pid_, &status, WNOHANG) != 0) exit_status_ = status;
  return exit_status_;
}

void WorkerChild::Kill() {
  if (ExitStatus()) return;
  kill(pid_, SIGKILL);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
  exit_status_ = status;
}

uint64_t WorkerChild::ResidentBytes() const {
  uint64_t mapped = 0;
  uint64_t resident = 0;
  uint64_t shared = 0;
  std::ifstream(absl::StrCat("/proc/", pid_, "/statm")) >> mapped >> resident >> shared;
  return (resident - shared) * sysconf(_SC_PAGESIZE);
}

const std::string& WorkerChild::Output() {
  if (output_.empty()) {
    output_.resize(kMaxOutputBytes);
    output_.resize(std::max<ssize_t>(read(error_pipe_.get(), output_.data(), output_.size()), 0));
  }
  return output_;
}

}  // namespace opjudge
