#include "server/sink/sqlite.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace opjudge::sqlite {
namespace {

// SQLite takes a null pointer for NULL, even with a size of 0.
const char* NonNull(std::string_view text) { return text.empty() ? "" : text.data(); }

}  // namespace

std::string_view Row::Text(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {data, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

absl::StatusOr<Connection> Connection::Open(const std::string& location, int flags,
                                            std::string name) {
  sqlite3* handle = nullptr;
  const int code = sqlite3_open_v2(location.c_str(), &handle, flags | SQLITE_OPEN_NOMUTEX, nullptr);
  Connection connection;
  connection.name_ = std::move(name);
  connection.handle_.reset(handle);
  if (code != SQLITE_OK) return connection.Error(code);
  return connection;
}

absl::Status Connection::ExecuteScript(const std::string& sql) {
  const int code = sqlite3_exec(handle(), sql.c_str(), nullptr, nullptr, nullptr);
  return code == SQLITE_OK ? absl::OkStatus() : Error(code);
}

absl::Status Connection::Error(int code) const {
  switch (code) {
    case SQLITE_BUSY:
      return absl::UnavailableError(absl::StrCat("another process keeps the database ", name_,
                                                 " locked; end it, or choose another --db"));
    case SQLITE_CANTOPEN:
    case SQLITE_PERM:
    case SQLITE_READONLY:
      return absl::PermissionDeniedError(
          absl::StrCat("cannot use the database ", name_, ": ", sqlite3_errstr(code),
                       "; make it and its folder writable, or choose another --db"));
    case SQLITE_FULL:
    case SQLITE_IOERR:
      return absl::ResourceExhaustedError(
          absl::StrCat("cannot use the database ", name_, ": ", sqlite3_errstr(code),
                       "; free some space on its disk, or choose another --db"));
    case SQLITE_NOTADB:
      return absl::FailedPreconditionError(
          absl::StrCat(name_, " is not an opjudge database; choose another --db"));
    case SQLITE_CORRUPT:
      return absl::DataLossError(
          absl::StrCat("the database ", name_, " is damaged; restore it, or choose another --db"));
    default:
      return absl::InternalError(absl::StrCat("cannot use the database ", name_, ": ",
                                              sqlite3_errmsg(handle()), "; choose another --db"));
  }
}

int Connection::Bind(sqlite3_stmt* statement, int index, std::string_view text) {
  return sqlite3_bind_text64(statement, index, NonNull(text), text.size(), SQLITE_STATIC,
                             SQLITE_UTF8);
}

int Connection::Bind(sqlite3_stmt* statement, int index, Bytes bytes) {
  return sqlite3_bind_blob64(statement, index, NonNull(bytes.data), bytes.data.size(),
                             SQLITE_STATIC);
}

int Connection::Bind(sqlite3_stmt* statement, int index, int64_t number) {
  return sqlite3_bind_int64(statement, index, number);
}

sqlite3_stmt* Connection::Prepare(const char* sql) {
  auto& statement = statements_[sql];
  if (statement == nullptr) {
    sqlite3_stmt* prepared = nullptr;
    sqlite3_prepare_v3(handle(), sql, -1, SQLITE_PREPARE_PERSISTENT, &prepared, nullptr);
    statement.reset(prepared);
  }
  return statement.get();
}

absl::Status Connection::Step(sqlite3_stmt* statement, Visitor visit) const {
  const absl::Cleanup reset = [statement] { sqlite3_reset(statement); };
  int code = sqlite3_step(statement);
  for (; code == SQLITE_ROW; code = sqlite3_step(statement)) {
    ABSL_RETURN_IF_ERROR(visit(Row(statement)));
  }
  return code == SQLITE_DONE ? absl::OkStatus() : Error(code);
}

absl::Status Connection::Transact(const char* begin, absl::FunctionRef<absl::Status()> body) {
  ABSL_RETURN_IF_ERROR(Execute(begin));
  absl::Status status = body();
  if (status.ok()) status = Execute("COMMIT");
  // After some errors SQLite has rolled back already.
  if (!status.ok()) Execute("ROLLBACK").IgnoreError();
  return status;
}

}  // namespace opjudge::sqlite
