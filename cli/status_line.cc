#include "cli/status_line.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>

#include "absl/strings/str_cat.h"

namespace opjudge {
namespace {

constexpr std::string_view kSaveCursor = "\0337";
constexpr std::string_view kRestoreCursor = "\0338";
// Down, scrolling if need be, and up again: the cursor is then not on the last row.
constexpr std::string_view kLeaveLastRow = "\033D\033[A";
constexpr std::string_view kScrollAllRows = "\033[r";

std::string ScrollRowsAbove(int row) { return absl::StrCat("\033[1;", row - 1, "r"); }
std::string ClearRow(int row) { return absl::StrCat("\033[", row, ";1H\033[2K"); }

// In one write, so that the command's output does not come between the parts.
void Draw(const std::string& sequence) { std::fputs(sequence.c_str(), stderr); }

winsize TerminalSize() {
  winsize size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row == 0 || size.ws_col == 0) {
    return {.ws_row = 24, .ws_col = 80};
  }
  return size;
}

bool InBackground() {
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != getpgrp();
}

}  // namespace

void StatusLine::Show(std::string_view text) {
  if (!enabled_) return;
  const winsize size = TerminalSize();
  if (InBackground() || size.ws_row < 3) return Hide();
  text = text.substr(0, size.ws_col - 1);
  if (row_ != size.ws_row) {
    Hide();
    row_ = size.ws_row;
    Draw(absl::StrCat(kLeaveLastRow, kSaveCursor, ScrollRowsAbove(row_), kRestoreCursor));
  }
  if (text == text_) return;
  text_ = text;
  Draw(absl::StrCat(kSaveCursor, ClearRow(row_), "\033[0;2m", text, kRestoreCursor));
}

void StatusLine::Hide() {
  if (row_ == 0) return;
  Draw(absl::StrCat(kSaveCursor, kScrollAllRows, ClearRow(row_), kRestoreCursor));
  row_ = 0;
  text_.clear();
}

}  // namespace opjudge
