// `opjudge runs`.
#pragma once

#include <ostream>

#include "absl/status/status.h"
#include "cli/offline/source.h"

namespace opjudge {

// Writes a table with one run a line, oldest first.
absl::Status ListRuns(const Source& source, std::ostream& out);

}  // namespace opjudge
