#include "cli/signals.h"

#include <utility>

namespace opjudge {

Signals::Signals(std::initializer_list<int> awaited) {
  // If it were ignored, children would leave no exit status.
  signal(SIGCHLD, SIG_DFL);
  sigemptyset(&awaited_);
  for (const int number : awaited) sigaddset(&awaited_, number);
  sigset_t blocked = awaited_;
  sigaddset(&blocked, SIGPIPE);
  sigaddset(&blocked, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &blocked, &original_mask_);
}

std::optional<siginfo_t> Signals::Await(absl::Duration timeout) {
  const timespec limit = absl::ToTimespec(timeout);
  siginfo_t info;
  if (sigtimedwait(&awaited_, &info, &limit) < 0) return std::nullopt;
  return info;
}

std::jthread Signals::OnEach(std::function<void()> handle) {
  return std::jthread([this, handle = std::move(handle)](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (Await(absl::Milliseconds(20))) handle();
    }
  });
}

bool IsIgnored(int signal) {
  struct sigaction action{};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

void Suspend() {
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGTSTP);
  pthread_sigmask(SIG_UNBLOCK, &stop, nullptr);
  raise(SIGTSTP);
  pthread_sigmask(SIG_BLOCK, &stop, nullptr);
}

}  // namespace opjudge
