// What all files of a check have in common: their folder, and a time in their names.
#pragma once

#include <filesystem>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace opjudge::msprobe {

// With its parents, unless it is there. An empty path is the working folder.
absl::Status MakeOutputFolder(const std::filesystem::path& folder);

// The local time in 14 digits.
std::string TimeStamp(absl::Time time);

}  // namespace opjudge::msprobe
