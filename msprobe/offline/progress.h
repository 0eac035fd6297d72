#pragma once

#include <unistd.h>

#include <cstddef>

#include "absl/time/clock.h"
#include "cli/status_line.h"
#include "cli/terminal.h"

namespace opjudge::msprobe {

// A bar at the foot of a terminal. Elsewhere it is a line now and then.
class Progress {
 public:
  explicit Progress(size_t apis) : apis_(apis) {}

  // Cheap to call often.
  void Show(size_t done);

 private:
  const size_t apis_;
  const bool on_terminal_ = IsTerminal(STDERR_FILENO);
  const absl::Time started_ = absl::Now();
  absl::Time shown_ = started_;
  StatusLine line_;
};

}  // namespace opjudge::msprobe
