#include "server/sink/postgres_schema.h"

#include <array>
#include <cstdint>
#include <optional>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace opjudge::postgres {
namespace {

constexpr int64_t kMigrationLock = 0x6f706a64;  // "opjd"

// One that was released never changes. The columns mean what they do in sqlite_schema.cc. There are
// no foreign keys, since a deleted run's rows are swept away after it.
constexpr std::array kMigrations = {R"sql(
CREATE TABLE opjudge_version (version INTEGER NOT NULL);
INSERT INTO opjudge_version VALUES (0);
CREATE TABLE run (
  key BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  owner BYTEA NOT NULL,
  name BYTEA NOT NULL,
  standard BYTEA NOT NULL,
  command BYTEA NOT NULL,
  started BIGINT NOT NULL,
  updated BIGINT NOT NULL,
  UNIQUE (owner, name)
);
CREATE TABLE client (
  key BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  id BYTEA NOT NULL,
  run BIGINT NOT NULL,
  host BYTEA NOT NULL,
  passed BIGINT NOT NULL DEFAULT 0,
  warned BIGINT NOT NULL DEFAULT 0,
  failed BIGINT NOT NULL DEFAULT 0,
  skipped BIGINT NOT NULL DEFAULT 0,
  interrupted BIGINT NOT NULL DEFAULT 0,
  bytes BIGINT NOT NULL DEFAULT 0,  -- about what its verdicts take
  account BYTEA,
  UNIQUE (id, run)
);
CREATE INDEX client_by_run ON client (run);
CREATE TABLE verdict (
  client BIGINT NOT NULL,
  sequence BIGINT NOT NULL,
  op BYTEA NOT NULL,
  rank BIGINT NOT NULL,
  step BIGINT NOT NULL,
  phase INTEGER NOT NULL,
  module BYTEA NOT NULL,
  source BYTEA NOT NULL,
  status INTEGER NOT NULL,
  cause INTEGER NOT NULL,
  reason BYTEA NOT NULL,
  outputs BYTEA NOT NULL,
  PRIMARY KEY (client, sequence)
);
CREATE TABLE evidence (
  key BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  client BIGINT NOT NULL,
  sequence BIGINT NOT NULL,
  step BIGINT NOT NULL,
  finding BYTEA NOT NULL,
  bytes BIGINT NOT NULL,
  description BYTEA NOT NULL,
  UNIQUE (client, sequence)
);
CREATE TABLE evidence_piece (
  evidence BIGINT NOT NULL,
  position BIGINT NOT NULL,
  data BYTEA NOT NULL,
  PRIMARY KEY (evidence, position)
);
-- Tensors hardly compress.
ALTER TABLE evidence_piece ALTER data SET STORAGE EXTERNAL;
)sql"};

// 0 if the database has no tables of opjudge yet.
absl::StatusOr<int64_t> SchemaVersion(Connection& database, Migrations migrations) {
  ABSL_ASSIGN_OR_RETURN(
      const std::optional<int64_t> ours,
      database.Number("SELECT bool_or(tablename = 'opjudge_version') FROM pg_tables "
                      "WHERE schemaname = 'opjudge' HAVING count(*) > 0"));
  if (!ours) return 0;
  if (*ours == 0) {
    return absl::FailedPreconditionError(
        absl::StrCat(database.name(),
                     " is not an opjudge database, as its schema `opjudge` has other tables; "
                     "choose another --db"));
  }
  ABSL_ASSIGN_OR_RETURN(const std::optional<int64_t> version,
                        database.Number("SELECT version FROM opjudge.opjudge_version"));
  if (!version || *version < 1) return database.Damaged();
  if (*version <= std::ssize(migrations)) return *version;
  return sql::NewerSchema(database.name(), *version, std::ssize(migrations));
}

}  // namespace

Migrations KnownMigrations() { return kMigrations; }

absl::Status Migrate(Connection& database, Migrations migrations) {
  return database.Write([&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(database.Execute("SELECT pg_advisory_xact_lock(?1)", kMigrationLock));
    ABSL_ASSIGN_OR_RETURN(const int64_t version, SchemaVersion(database, migrations));
    // IF NOT EXISTS would still need the right to create one.
    ABSL_ASSIGN_OR_RETURN(const std::optional<int64_t> has_schema,
                          database.Number("SELECT 1 FROM pg_namespace WHERE nspname = 'opjudge'"));
    if (!has_schema) {
      ABSL_RETURN_IF_ERROR(database.ExecuteScript("CREATE SCHEMA opjudge"));
    }
    for (const char* migration : migrations.subspan(version)) {
      ABSL_RETURN_IF_ERROR(database.ExecuteScript(migration));
    }
    // Writing it each time proves now, not after hours of training, that this user may.
    return database.Execute("UPDATE opjudge_version SET version = ?1",
                            int64_t{std::ssize(migrations)});
  });
}

absl::Status CheckSchema(Connection& database, Migrations migrations) {
  ABSL_ASSIGN_OR_RETURN(const int64_t version, SchemaVersion(database, migrations));
  if (version == std::ssize(migrations)) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "the database ", database.name(),
      version == 0 ? " has no tables of opjudge" : " has the tables of an earlier opjudge",
      "; start `opjudge serve` or `opjudge run` on it, or choose another --db"));
}

}  // namespace opjudge::postgres
