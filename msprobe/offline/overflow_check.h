#pragma once

#include <string>

#include "msprobe/offline/replay.h"

namespace opjudge::msprobe {

// `run_overflow_check`: prints a line for each forward API of the dump that overflows or is
// skipped. Returns the exit status.
int CheckOverflow(const std::string& dump_file, ReplayOptions options);

}  // namespace opjudge::msprobe
