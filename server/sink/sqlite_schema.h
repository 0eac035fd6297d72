// The tables of an opjudge database, and the checks that a file is one.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "server/sink/access.h"
#include "server/sink/sqlite.h"

namespace opjudge {

// Does for a bare connection what OpenSqliteSink promises. A file of another program, or of a newer
// opjudge, is refused and left untouched.
absl::StatusOr<sqlite::Connection> OpenVerdictDatabase(const std::string& path, SinkAccess access);

// Writes the first page, even if that already says whose database it is.
absl::Status MarkAsOurs(sqlite::Connection& database);

}  // namespace opjudge
