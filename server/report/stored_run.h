// Reports on a run that a sink holds. Each reads one snapshot, in memory that does not grow with
// the run. The caller checks `out` for errors.
#pragma once

#include <ostream>

#include "absl/status/status.h"
#include "server/sink/sink.h"

namespace opjudge {

// The summary that `opjudge run` ends with.
absl::Status WriteTextReport(Sink& sink, const Run& run, bool colour, std::ostream& out);

// One object with `run`, `verdicts`, `totals`, `failures` and `skips`.
absl::Status WriteJsonReport(Sink& sink, const Run& run, std::ostream& out);

}  // namespace opjudge
