#pragma once

#include <signal.h>

#include <functional>
#include <initializer_list>
#include <optional>
#include <thread>

#include "absl/time/time.h"

namespace opjudge {

// Turns signals into events that one thread asks for. Create it before any other thread, so that
// all inherit the blocking; the signals then stay blocked for good.
//
// It also blocks SIGPIPE and SIGXFSZ, so that a write which fails gives an error to report.
class Signals {
 public:
  Signals(std::initializer_list<int> awaited);

  std::optional<siginfo_t> Await(absl::Duration timeout);
  // In place of `Await`: a thread that handles each signal, until it is destroyed.
  std::jthread OnEach(std::function<void()> handle);

  // What a child should start with.
  const sigset_t& original_mask() const { return original_mask_; }

 private:
  sigset_t awaited_;
  sigset_t original_mask_;
};

// Whether whoever started this process told it to ignore the signal, as `nohup` does.
bool IsIgnored(int signal);

// Stops the process as the blocked SIGTSTP would have, and returns when it is continued.
void Suspend();

}  // namespace opjudge
