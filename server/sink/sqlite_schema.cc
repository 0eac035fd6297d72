#include "server/sink/sqlite_schema.h"

#include <unistd.h>

#include <array>
#include <filesystem>
#include <span>
#include <system_error>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"

namespace opjudge {
namespace {

namespace fs = std::filesystem;
using sqlite::Connection;

constexpr int kApplicationId = 0x6f706a64;  // "opjd"
constexpr absl::Duration kBusyTimeout = absl::Seconds(30);
constexpr uintmax_t kSmallestDatabaseBytes = 512;

// Each leads from one version of the schema to the next, starting from an empty file. One that was
// released never changes. The comments stay in the file, for whoever queries it.
constexpr std::array kMigrations = {R"sql(
CREATE TABLE run (
  key INTEGER PRIMARY KEY,
  name TEXT NOT NULL UNIQUE,
  standard TEXT NOT NULL,
  command TEXT NOT NULL,
  started INTEGER NOT NULL  -- nanoseconds since 1970
);
CREATE TABLE client (
  key INTEGER PRIMARY KEY,
  id TEXT NOT NULL UNIQUE,
  run INTEGER NOT NULL REFERENCES run,
  host TEXT NOT NULL,
  -- Counts of its verdicts, so that listing runs reads none.
  passed INTEGER NOT NULL DEFAULT 0,
  warned INTEGER NOT NULL DEFAULT 0,
  failed INTEGER NOT NULL DEFAULT 0,
  skipped INTEGER NOT NULL DEFAULT 0,
  interrupted INTEGER NOT NULL DEFAULT 0,
  account BLOB  -- an opjudge.v1.Account, once the client has closed
);
CREATE INDEX client_by_run ON client (run);
CREATE TABLE verdict (
  client INTEGER NOT NULL REFERENCES client,
  sequence INTEGER NOT NULL,
  op TEXT NOT NULL,
  rank INTEGER NOT NULL,
  step INTEGER NOT NULL,
  phase INTEGER NOT NULL,  -- an opjudge.v1.Phase
  module TEXT NOT NULL,
  source TEXT NOT NULL,
  status INTEGER NOT NULL,  -- an opjudge.v1.Status
  cause INTEGER NOT NULL,  -- an opjudge.v1.Cause
  reason TEXT NOT NULL,
  outputs BLOB NOT NULL,  -- an opjudge.v1.Verdict with no other field
  PRIMARY KEY (client, sequence)
) WITHOUT ROWID;
)sql",
                                    R"sql(
CREATE TABLE new_run (
  key INTEGER PRIMARY KEY AUTOINCREMENT,
  owner TEXT NOT NULL DEFAULT '',  -- the name in the client's certificate
  name TEXT NOT NULL,
  standard TEXT NOT NULL,
  command TEXT NOT NULL,
  started INTEGER NOT NULL,  -- nanoseconds since 1970
  updated INTEGER NOT NULL DEFAULT 0,
  UNIQUE (owner, name)
);
INSERT INTO new_run SELECT key, '', name, standard, command, started, started FROM run;
DROP TABLE run;
ALTER TABLE new_run RENAME TO run;
CREATE TABLE new_client (
  key INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL,  -- unique for its owner
  run INTEGER NOT NULL REFERENCES run,
  host TEXT NOT NULL,
  -- Counts of its verdicts, so that listing runs reads none.
  passed INTEGER NOT NULL DEFAULT 0,
  warned INTEGER NOT NULL DEFAULT 0,
  failed INTEGER NOT NULL DEFAULT 0,
  skipped INTEGER NOT NULL DEFAULT 0,
  interrupted INTEGER NOT NULL DEFAULT 0,
  account BLOB  -- an opjudge.v1.Account, once the client has closed
);
INSERT INTO new_client SELECT * FROM client;
DROP TABLE client;
ALTER TABLE new_client RENAME TO client;
CREATE UNIQUE INDEX client_by_id ON client (id, run);
CREATE INDEX client_by_run ON client (run);
)sql",
                                    R"sql(
CREATE TABLE evidence (
  key INTEGER PRIMARY KEY AUTOINCREMENT,
  client INTEGER NOT NULL REFERENCES client,
  sequence INTEGER NOT NULL,
  step INTEGER NOT NULL,
  finding TEXT NOT NULL,
  bytes INTEGER NOT NULL,
  description BLOB NOT NULL,  -- an opjudge.v1.Evidence
  UNIQUE (client, sequence)
);
CREATE TABLE evidence_piece (
  evidence INTEGER NOT NULL REFERENCES evidence,
  position INTEGER NOT NULL,
  data BLOB NOT NULL,
  UNIQUE (evidence, position)
);
)sql"};
constexpr int64_t kSchemaVersion = std::ssize(kMigrations);
constexpr int64_t kFirstVersionWithTensors = 3;

// A reader changes no file, so for it these stand in for the migrations after the first.
constexpr std::array<const char*, kSchemaVersion - 1> kStandIns = {
    "CREATE TEMP VIEW run AS SELECT *, '' AS owner, started AS updated FROM main.run;",
    "CREATE TEMP TABLE evidence (key, client, sequence, step, finding, bytes, description);",
};

// Says what SQLite would sum up as "unable to open database file".
absl::Status CheckPath(const std::string& path, SinkAccess access) {
  std::error_code error;
  const fs::file_status file = fs::status(path, error);
  if (!fs::status_known(file)) {
    return absl::PermissionDeniedError(absl::StrCat("cannot use the database ", path, ": ",
                                                    error.message(), "; choose another --db"));
  }
  if (fs::is_regular_file(file)) return absl::OkStatus();
  if (fs::exists(file) || path.ends_with('/')) {
    const bool folder = fs::is_directory(file) || path.ends_with('/');
    return absl::InvalidArgumentError(absl::StrCat("the database ", path, " is ",
                                                   folder ? "a folder" : "not a regular file",
                                                   "; give --db the path of a file"));
  }
  if (access == SinkAccess::kRead) {
    return absl::NotFoundError(absl::StrCat(
        "there is no database ", path, "; give --db the file that `opjudge run` or `serve` wrote"));
  }
  if (const fs::path folder = fs::path(path).parent_path();
      !folder.empty() && !fs::is_directory(folder, error)) {
    return absl::NotFoundError(absl::StrCat("cannot create the database ", path,
                                            ": there is no folder ", folder.string(),
                                            "; create it, or choose another --db"));
  }
  return absl::OkStatus();
}

absl::StatusOr<Connection> OpenFile(const std::string& path, SinkAccess access) {
  ABSL_RETURN_IF_ERROR(CheckPath(path, access));
  // SQLite gives no special meaning to an absolute path.
  std::error_code error;
  const fs::path file = fs::weakly_canonical(fs::current_path(error) / path, error);
  if (!file.is_absolute()) {
    return absl::NotFoundError(
        absl::StrCat("cannot find the folder of the database ", path, "; choose another --db"));
  }
  const bool has_log = fs::exists(file.string() + "-wal", error);
  if (access == SinkAccess::kRead && !has_log &&
      (::access(file.c_str(), W_OK) != 0 || ::access(file.parent_path().c_str(), W_OK) != 0)) {
    // Even a reader creates the log's files, unless it is told that nobody writes.
    const std::string escaped =
        absl::StrReplaceAll(file.string(), {{"%", "%25"}, {"?", "%3f"}, {"#", "%23"}});
    return Connection::Open(absl::StrCat("file://", escaped, "?immutable=1"),
                            SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, path);
  }
  // A reader opens for writing too, or it could not remove the log's files when it is done.
  const int create = access == SinkAccess::kWrite ? SQLITE_OPEN_CREATE : 0;
  ABSL_ASSIGN_OR_RETURN(Connection database,
                        Connection::Open(file.string(), SQLITE_OPEN_READWRITE | create, path));
  // The first query would leave a read-only log behind, which would outlast the cure.
  if (access == SinkAccess::kWrite && sqlite3_db_readonly(database.handle(), "main") == 1) {
    return database.Error(SQLITE_READONLY);
  }
  // SQLite takes a file of one byte for an empty database.
  if (const uintmax_t size = fs::file_size(file, error);
      size > 0 && size < kSmallestDatabaseBytes) {
    return database.Error(SQLITE_NOTADB);
  }
  // Closing must not fold a log that we found into a file that we only read, or refuse.
  sqlite3_db_config(database.handle(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log ? 1 : 0, nullptr);
  return database;
}

// 0 if the database is still empty.
absl::StatusOr<int64_t> SchemaVersion(Connection& database, const std::string& path) {
  int64_t version = 0;
  ABSL_RETURN_IF_ERROR(database.Query(
      "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) "
      "FROM pragma_application_id, pragma_user_version",
      [&](const sql::Row& row) {
        version = row.Integer(1);
        const bool empty = row.Integer(0) == 0 && version == 0 && row.Integer(2) == 0;
        const bool ours = row.Integer(0) == kApplicationId && version > 0;
        return empty || ours ? absl::OkStatus() : database.Error(SQLITE_NOTADB);
      }));
  if (version <= kSchemaVersion) return version;
  return sql::NewerSchema(path, version, kSchemaVersion);
}

absl::Status EnableLog(Connection& database) {
  // When two processes try this at once, one fails without waiting for the busy time-out.
  const absl::Time deadline = absl::Now() + kBusyTimeout;
  while (true) {
    absl::Status status = database.ExecuteScript("PRAGMA journal_mode = WAL");
    if (!absl::IsUnavailable(status) || absl::Now() > deadline) return status;
    absl::SleepFor(absl::Milliseconds(2));
  }
}

// Once, so that the owner may open it up again. Another user's file stays as its owner has set it.
void MakePrivate(const std::string& path) {
  std::error_code ignored;
  const std::string file = fs::canonical(path, ignored).string();
  for (const char* suffix : {"", "-wal", "-shm"}) {
    fs::permissions(file + suffix, fs::perms::group_all | fs::perms::others_all,
                    fs::perm_options::remove, ignored);
  }
}

absl::Status PrepareForWriting(Connection& database, const std::string& path) {
  sqlite3_db_config(database.handle(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, nullptr);
  ABSL_RETURN_IF_ERROR(EnableLog(database));
  ABSL_RETURN_IF_ERROR(database.ExecuteScript("PRAGMA synchronous = FULL"));
  return database.Write([&]() -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const int64_t version, SchemaVersion(database, path));
    if (version < kFirstVersionWithTensors && !path.empty()) MakePrivate(path);
    ABSL_RETURN_IF_ERROR(
        database.ExecuteScript(absl::StrJoin(std::span(kMigrations).subspan(version), "")));
    // Stamping the file each time proves now, not after hours of training, that it can be written.
    ABSL_RETURN_IF_ERROR(MarkAsOurs(database));
    return database.ExecuteScript(absl::StrCat("PRAGMA user_version = ", kSchemaVersion));
  });
}

}  // namespace

absl::Status MarkAsOurs(Connection& database) {
  return database.ExecuteScript(absl::StrCat("PRAGMA application_id = ", kApplicationId));
}

absl::StatusOr<Connection> OpenVerdictDatabase(const std::string& path, SinkAccess access) {
  ABSL_ASSIGN_OR_RETURN(Connection database,
                        path.empty() ? Connection::Open("", SQLITE_OPEN_READWRITE, "in TMPDIR")
                                     : OpenFile(path, access));
  sqlite3_busy_timeout(database.handle(),
                       static_cast<int>(absl::ToInt64Milliseconds(kBusyTimeout)));
  ABSL_ASSIGN_OR_RETURN(const int64_t version, SchemaVersion(database, path));
  if (access == SinkAccess::kWrite || path.empty()) {
    ABSL_RETURN_IF_ERROR(PrepareForWriting(database, path));
  } else {
    if (version == 0) return database.Error(SQLITE_NOTADB);
    ABSL_RETURN_IF_ERROR(database.ExecuteScript(absl::StrCat(
        "PRAGMA temp_store = MEMORY;", absl::StrJoin(std::span(kStandIns).subspan(version - 1), ""),
        "PRAGMA query_only = ON")));
  }
  return database;
}

}  // namespace opjudge
