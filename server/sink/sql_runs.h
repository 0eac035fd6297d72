// The queries on runs and their clients, for SQLite and PostgreSQL alike. Each is as in sink.h, and
// those that write need a transaction.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/sink/sink.h"
#include "server/sink/sql.h"

namespace opjudge::sql {

struct StoredClient {
  Sink::ClientKey key;
  Client client;
  std::optional<v1::Account> account;
};

absl::Status DeletedRun();

absl::StatusOr<Run> OpenRun(Connection& database, const Run& run);
absl::StatusOr<Sink::ClientKey> OpenClient(Connection& database, const Run& run,
                                           const Client& client);
// Notes that the client's run was written now. That locks it, so it comes last in a transaction.
absl::Status MarkUpdated(Connection& database, Sink::ClientKey client);

absl::StatusOr<std::vector<StoredClient>> SelectClients(Connection& database, const Run& run);

absl::StatusOr<Run> FindRun(Connection& database, const Viewer& viewer, std::string_view name);
absl::StatusOr<std::vector<RunTotals>> ListRuns(Connection& database, const Viewer& viewer);
absl::StatusOr<std::vector<Sink::Activity>> ListActivity(Connection& database);

// Leaves the run's clients and verdicts behind, unseen.
absl::StatusOr<bool> UnlistRun(Connection& database, const Sink::Activity& listed);
absl::StatusOr<bool> IsListed(Connection& database, Sink::ClientKey client);
absl::StatusOr<std::vector<Sink::ClientKey>> SelectUnlisted(Connection& database);
// Deletes a little of such a client, and returns whether there may be more.
absl::StatusOr<bool> SweepClient(Connection& database, Sink::ClientKey client);

}  // namespace opjudge::sql
