#include "server/sink/sql_runs.h"

#include <optional>
#include <string>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/run_name.h"
#include "server/sink/census.h"
#include "server/sink/sql_evidence.h"

namespace opjudge::sql {
namespace {

// From the first five columns.
Run ToRun(const Row& row) {
  return {std::string(row.Text(0)), std::string(row.Text(1)), std::string(row.Text(2)),
          std::string(row.Text(3)), absl::FromUnixNanos(row.Integer(4))};
}

absl::StatusOr<int64_t> SelectRunKey(Connection& database, const Run& run) {
  ABSL_ASSIGN_OR_RETURN(
      const std::optional<int64_t> key,
      database.Number("SELECT key FROM run WHERE owner = ?1 AND name = ?2", run.owner, run.name));
  if (!key) return NoSuchRun(run.name);
  return *key;
}

}  // namespace

absl::Status DeletedRun() {
  return absl::NotFoundError("the run was deleted from the database; start another");
}

absl::StatusOr<Run> OpenRun(Connection& database, const Run& run) {
  Run stored;
  ABSL_RETURN_IF_ERROR(database.Query(
      "INSERT INTO run (owner, name, standard, command, started, updated) "
      "VALUES (?1, ?2, ?3, ?4, ?5, ?6) "
      "ON CONFLICT (owner, name) DO UPDATE SET updated = excluded.updated "
      "RETURNING owner, name, standard, command, started",
      [&](const Row& row) {
        stored = ToRun(row);
        return absl::OkStatus();
      },
      run.owner, run.name, run.standard, run.command, absl::ToUnixNanos(run.started),
      absl::GetCurrentTimeNanos()));
  return stored;
}

absl::StatusOr<Sink::ClientKey> OpenClient(Connection& database, const Run& run,
                                           const Client& client) {
  ABSL_ASSIGN_OR_RETURN(const int64_t run_key, SelectRunKey(database, run));
  ABSL_RETURN_IF_ERROR(database.Execute(
      "INSERT INTO client (id, run, host) SELECT ?1, ?2, ?3 WHERE NOT EXISTS (SELECT 1 FROM "
      "client JOIN run ON run.key = client.run WHERE id = ?1 AND owner = ?4) "
      "ON CONFLICT DO NOTHING",
      client.id, run_key, client.host, run.owner));
  ABSL_ASSIGN_OR_RETURN(
      const std::optional<Sink::ClientKey> key,
      database.Number("SELECT key FROM client WHERE id = ?1 AND run = ?2", client.id, run_key));
  if (!key) {
    return absl::AlreadyExistsError(absl::StrCat(
        "the client ", client.id, " belongs to another run; give each process a new id"));
  }
  ABSL_RETURN_IF_ERROR(MarkUpdated(database, *key));
  return *key;
}

absl::Status MarkUpdated(Connection& database, Sink::ClientKey client) {
  ABSL_RETURN_IF_ERROR(database.Execute(
      "UPDATE run SET updated = ?1 WHERE key = (SELECT run FROM client WHERE key = ?2)",
      absl::GetCurrentTimeNanos(), client));
  return database.changed() ? absl::OkStatus() : DeletedRun();
}

absl::StatusOr<std::vector<StoredClient>> SelectClients(Connection& database, const Run& run) {
  ABSL_ASSIGN_OR_RETURN(const int64_t run_key, SelectRunKey(database, run));
  std::vector<StoredClient> clients;
  ABSL_RETURN_IF_ERROR(database.Query(
      "SELECT key, id, host, account FROM client WHERE run = ?1 ORDER BY key",
      [&](const Row& row) {
        clients.push_back({row.Integer(0), {std::string(row.Text(1)), std::string(row.Text(2))}});
        const bool whole =
            row.IsNull(3) || clients.back().account.emplace().ParseFromString(row.Text(3));
        return whole ? absl::OkStatus() : database.Damaged();
      },
      run_key));
  return clients;
}

absl::StatusOr<Run> FindRun(Connection& database, const Viewer& viewer, std::string_view name) {
  std::vector<Run> found;
  const auto keep = [&](const Row& row) {
    found.push_back(ToRun(row));
    return absl::OkStatus();
  };
  ABSL_RETURN_IF_ERROR(
      name.empty()
          ? database.Query(
                "SELECT owner, name, standard, command, started FROM run "
                "WHERE ?1 OR owner = ?2 ORDER BY name = ?3, started DESC, key DESC LIMIT 1",
                keep, viewer.sees_all, viewer.name, kDoctorRun)
          : database.Query("SELECT owner, name, standard, command, started FROM run "
                           "WHERE (?1 OR owner = ?2) AND ?3 IN (name, owner || '/' || name) "
                           "ORDER BY (owner = ?2 AND name = ?3) DESC, name = ?3 LIMIT 2",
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
  Census census;
  const auto finish_run = [&] {
    if (!runs.empty()) runs.back().complete &= std::exchange(census, {}).complete();
  };
  ABSL_RETURN_IF_ERROR(database.Query(
      "SELECT owner, name, standard, command, started, run.key, passed, warned, failed, skipped, "
      "interrupted, account FROM run LEFT JOIN client ON client.run = run.key "
      "WHERE ?1 OR owner = ?2 ORDER BY started, run.key",
      [&](const Row& row) {
        if (std::exchange(last_key, row.Integer(5)) != row.Integer(5)) {
          finish_run();
          runs.push_back({Counts(), ToRun(row), /*complete=*/true});
        }
        const auto count = [&](int column) { return static_cast<uint64_t>(row.Integer(column)); };
        const Counts counts{count(6), count(7), count(8), count(9), count(10)};
        v1::Account account;
        if (!account.ParseFromString(row.Text(11))) return database.Damaged();
        runs.back().Add(counts);
        // Unlike the census's sums, this holds each client to its own account.
        runs.back().complete &= counts.judged() + counts.skipped >= account.captured();
        census.Count(counts);
        census.AddAccount(row.IsNull(11) ? nullptr : &account);
        return absl::OkStatus();
      },
      viewer.sees_all, viewer.name));
  finish_run();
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
      database.Execute("DELETE FROM run WHERE owner = ?1 AND name = ?2 AND updated = ?3",
                       listed.run.owner, listed.run.name, absl::ToUnixNanos(listed.updated)));
  return database.changed();
}

absl::StatusOr<bool> IsListed(Connection& database, Sink::ClientKey client) {
  ABSL_ASSIGN_OR_RETURN(
      const std::optional<int64_t> found,
      database.Number("SELECT 1 FROM client JOIN run ON run.key = client.run WHERE client.key = ?1",
                      client));
  return found.has_value();
}

absl::StatusOr<std::vector<Sink::ClientKey>> SelectUnlisted(Connection& database) {
  std::vector<Sink::ClientKey> clients;
  ABSL_RETURN_IF_ERROR(database.Query(
      "SELECT key FROM client WHERE NOT EXISTS (SELECT 1 FROM run WHERE run.key = client.run)",
      [&](const Row& row) {
        clients.push_back(row.Integer(0));
        return absl::OkStatus();
      }));
  return clients;
}

absl::StatusOr<bool> SweepClient(Connection& database, Sink::ClientKey client) {
  ABSL_ASSIGN_OR_RETURN(const bool has_evidence, SweepEvidence(database, client));
  if (has_evidence) return true;
  ABSL_RETURN_IF_ERROR(database.Execute(
      "DELETE FROM verdict WHERE client = ?1 AND sequence <= (SELECT max(sequence) FROM "
      "(SELECT sequence FROM verdict WHERE client = ?1 ORDER BY sequence LIMIT 20000) AS oldest)",
      client));
  if (database.changed()) return true;
  ABSL_RETURN_IF_ERROR(database.Execute("DELETE FROM client WHERE key = ?1", client));
  return false;
}

}  // namespace opjudge::sql
