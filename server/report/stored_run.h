// Reports on a stored run, each in one pass and in memory that does not grow with the run. The
// caller checks `out` for errors.
#pragma once

#include <ostream>

#include "absl/status/status.h"
#include "server/sink/archive.h"

namespace opjudge {

// The summary that `opjudge run` ends with.
absl::Status WriteTextReport(Archive& archive, const Run& run, bool colour, std::ostream& out);

// One object with `run`, `verdicts` and the members of WriteSummary.
absl::Status WriteJsonReport(Archive& archive, const Run& run, std::ostream& out);

}  // namespace opjudge
