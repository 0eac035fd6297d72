// How the command ends, and what it says on stderr.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace opjudge {

inline constexpr int kExitCallFailed = 1;
inline constexpr int kExitMisusedOrIncomplete = 2;

std::string OneLine(std::string_view text);

// Prints "opjudge: TEXT" as one line, with nothing in it that a terminal would obey.
void Say(std::string_view text);

// Says the error, and returns the exit status for it.
int Fail(const absl::Status& error);

}  // namespace opjudge
