// The queries of the SQLite sink on whole runs. Each is as in sink.h.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/sink/sink.h"
#include "server/sink/sqlite.h"

namespace opjudge::sqlite {

absl::StatusOr<int64_t> SelectRunKey(Connection& database, const Run& run);

absl::StatusOr<Run> FindRun(Connection& database, const Viewer& viewer, std::string_view name);
absl::StatusOr<std::vector<RunTotals>> ListRuns(Connection& database, const Viewer& viewer);
absl::StatusOr<std::vector<Sink::Activity>> ListActivity(Connection& database);

// These two need a transaction. The first leaves the run's clients and verdicts behind, unseen.
// The second deletes a few of those, and returns whether there may be more.
absl::StatusOr<bool> UnlistRun(Connection& database, const Sink::Activity& listed);
absl::StatusOr<bool> SweepUnlisted(Connection& database);

}  // namespace opjudge::sqlite
