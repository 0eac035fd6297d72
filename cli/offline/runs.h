// `opjudge runs`.
#pragma once

#include <ostream>
#include <string>

#include "absl/status/status.h"

namespace opjudge {

// Writes a table with one run a line, oldest first.
absl::Status ListRuns(const std::string& database, std::ostream& out);

}  // namespace opjudge
