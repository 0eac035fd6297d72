#include "server/sink/sqlite_runs.h"

#include <optional>
#include <string>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "server/sink/sqlite_evidence.h"

namespace opjudge::sqlite {
namespace {

// From the first five columns.
Run ToRun(const Row& row) {
  return {std::string(row.Text(0)), std::string(row.Text(1)), std::string(row.Text(2)),
          std::string(row.Text(3)), absl::FromUnixNanos(row.Integer(4))};
}

}  // namespace

absl::StatusOr<int64_t> SelectRunKey(Connection& database, const Run& run) {
  ABSL_ASSIGN_OR_RETURN(
      const std::optional<int64_t> key,
      database.Number("SELECT key FROM run WHERE owner = ? AND name = ?", run.owner, run.name));
  if (!key) return NoSuchRun(run.name);
  return *key;
}

absl::StatusOr<Run> FindRun(Connection& database, const Viewer& viewer, std::string_view name) {
  std::vector<Run> found;
  const auto keep = [&](const Row& row) {
    found.push_back(ToRun(row));
    return absl::OkStatus();
  };
  ABSL_RETURN_IF_ERROR(
      name.empty()
          ? database.Query("SELECT owner, name, standard, command, started FROM run "
                           "WHERE ? OR owner = ? ORDER BY started DESC, key DESC LIMIT 1",
                           keep, viewer.sees_all, viewer.name)
          : database.Query("SELECT owner, name, standard, command, started FROM run "
                           "WHERE (?1 OR owner = ?2) AND ?3 IN (name, owner || '/' || name) "
                           "ORDER BY owner = ?2 AND name = ?3 DESC, name = ?3 LIMIT 2",
                           keep, viewer.sees_all, viewer.name, name));
  if (found.empty()) return NoSuchRun(name);
  const Run& first = found.front();
  if (found.size() == 1 || first.owner == viewer.name || first.name != name) return first;
  return absl::FailedPreconditionError(absl::StrCat(
      "several owners have a run '", name, "'; name one, as in '", first.owner, "/", name, "'"));
}

absl::StatusOr<std::vector<RunTotals>> ListRuns(Connection& database, const Viewer& viewer) {
  std::vector<RunTotals> runs;
  std::optional<int64_t> last_key;
  ABSL_RETURN_IF_ERROR(database.Query(
      "SELECT owner, name, standard, command, started, run.key, passed, warned, failed, skipped, "
      "interrupted, account FROM run LEFT JOIN client ON client.run = run.key "
      "WHERE ? OR owner = ? ORDER BY started, run.key",
      [&](const Row& row) {
        if (std::exchange(last_key, row.Integer(5)) != row.Integer(5)) {
          runs.push_back({.run = ToRun(row), .complete = true});
        }
        RunTotals& totals = runs.back();
        totals.passed += row.Integer(6);
        totals.warned += row.Integer(7);
        totals.failed += row.Integer(8);
        totals.skipped += row.Integer(9);
        totals.interrupted += row.Integer(10);
        v1::Account account;
        if (!account.ParseFromString(row.Text(11))) return database.Error(SQLITE_CORRUPT);
        const uint64_t verdicts = row.Integer(6) + row.Integer(7) + row.Integer(8) + row.Integer(9);
        if (row.IsNull(11) || verdicts < account.captured()) totals.complete = false;
        return absl::OkStatus();
      },
      viewer.sees_all, viewer.name));
  return runs;
}

absl::StatusOr<std::vector<Sink::Activity>> ListActivity(Connection& database) {
  std::vector<Sink::Activity> runs;
  ABSL_RETURN_IF_ERROR(database.Query(
      "SELECT owner, name, standard, command, started, updated FROM run ORDER BY updated, key",
      [&](const Row& row) {
        runs.push_back({ToRun(row), absl::FromUnixNanos(row.Integer(5))});
        return absl::OkStatus();
      }));
  return runs;
}

absl::StatusOr<bool> UnlistRun(Connection& database, const Sink::Activity& listed) {
  ABSL_RETURN_IF_ERROR(
      database.Execute("DELETE FROM run WHERE owner = ? AND name = ? AND updated = ?",
                       listed.run.owner, listed.run.name, absl::ToUnixNanos(listed.updated)));
  if (!database.changed()) return false;
  // Their ids are free at once, for a recording that is submitted again.
  ABSL_RETURN_IF_ERROR(database.Execute(
      "UPDATE client SET id = 'deleted-' || key WHERE run NOT IN (SELECT key FROM run)"));
  return true;
}

absl::StatusOr<bool> SweepUnlisted(Connection& database) {
  ABSL_ASSIGN_OR_RETURN(
      const std::optional<int64_t> client,
      database.Number("SELECT key FROM client WHERE id GLOB 'deleted-*' LIMIT 1"));
  if (!client) return false;
  ABSL_ASSIGN_OR_RETURN(const bool has_evidence, SweepEvidence(database, *client));
  if (has_evidence) return true;
  ABSL_RETURN_IF_ERROR(database.Execute(
      "DELETE FROM verdict WHERE client = ?1 AND sequence <= (SELECT max(sequence) FROM "
      "(SELECT sequence FROM verdict WHERE client = ?1 ORDER BY sequence LIMIT 20000))",
      *client));
  if (!database.changed()) {
    ABSL_RETURN_IF_ERROR(database.Execute("DELETE FROM client WHERE key = ?", *client));
  }
  return true;
}

}  // namespace opjudge::sqlite
