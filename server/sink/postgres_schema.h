// The tables of an opjudge database in PostgreSQL.
#pragma once

#include <span>

#include "absl/status/status.h"
#include "server/sink/postgres.h"

namespace opjudge::postgres {

// Each leads from one version of the schema to the next, starting from nothing.
using Migrations = std::span<const char* const>;
Migrations KnownMigrations();

// Applies those that the database lacks, all or none. Any number of processes may do so at once.
absl::Status Migrate(Connection& database, Migrations migrations = KnownMigrations());

// OK if the database has just those.
absl::Status CheckSchema(Connection& database, Migrations migrations = KnownMigrations());

}  // namespace opjudge::postgres
