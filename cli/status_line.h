#pragma once

#include <unistd.h>

#include <string>
#include <string_view>

#include "cli/terminal.h"

namespace opjudge {

// One line at the foot of the terminal, below the region in which other output scrolls, so that
// neither overwrites the other. Does nothing unless stderr is a terminal and we are its foreground.
class StatusLine {
 public:
  StatusLine() = default;
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine() { Hide(); }

  void Show(std::string_view text);
  // Gives the whole terminal back, until the next `Show`.
  void Hide();

 private:
  const bool enabled_ = IsTerminal(STDERR_FILENO);
  int row_ = 0;  // 0 while hidden
  std::string text_;
};

}  // namespace opjudge
