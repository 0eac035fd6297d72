#include "server/sink/sqlite.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace opjudge::sqlite {
namespace {

// SQLite takes a null pointer for NULL, even with a size of 0.
const char* NonNull(std::string_view text) { return text.empty() ? "" : text.data(); }

class Row final : public sql::Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

  bool IsNull(int column) const override {
    return sqlite3_column_type(statement_, column) == SQLITE_NULL;
  }
  int64_t Integer(int column) const override { return sqlite3_column_int64(statement_, column); }
  std::string_view Text(int column) const override {
    const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
    return {data, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
  }

 private:
  sqlite3_stmt* statement_;
};

struct Bind {
  int operator()(std::string_view text) const {
    return sqlite3_bind_text64(statement, index, NonNull(text), text.size(), SQLITE_STATIC,
                               SQLITE_UTF8);
  }
  int operator()(sql::Bytes bytes) const {
    return sqlite3_bind_blob64(statement, index, NonNull(bytes.data), bytes.data.size(),
                               SQLITE_STATIC);
  }
  int operator()(int64_t number) const { return sqlite3_bind_int64(statement, index, number); }

  sqlite3_stmt* statement;
  int index;
};

}  // namespace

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
      return Damaged();
    default:
      return absl::InternalError(absl::StrCat("cannot use the database ", name_, ": ",
                                              sqlite3_errmsg(handle()), "; choose another --db"));
  }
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

absl::Status Connection::Run(const char* sql, std::span<const sql::Parameter> parameters,
                             Visitor visit) {
  sqlite3_stmt* statement = Prepare(sql);
  if (statement == nullptr) return LastError();
  for (int index = 0; const sql::Parameter& parameter : parameters) {
    if (std::visit(Bind{statement, ++index}, parameter) != SQLITE_OK) return LastError();
  }
  const absl::Cleanup reset = [statement] { sqlite3_reset(statement); };
  int code = sqlite3_step(statement);
  for (; code == SQLITE_ROW; code = sqlite3_step(statement)) {
    ABSL_RETURN_IF_ERROR(visit(Row(statement)));
  }
  return code == SQLITE_DONE ? absl::OkStatus() : Error(code);
}

absl::Status Connection::Write(absl::FunctionRef<absl::Status()> body) {
  ABSL_RETURN_IF_ERROR(Execute("BEGIN IMMEDIATE"));
  absl::Status status = body();
  if (status.ok()) status = Execute("COMMIT");
  // After some errors SQLite has rolled back already.
  if (!status.ok()) Execute("ROLLBACK").IgnoreError();
  return status;
}

}  // namespace opjudge::sqlite
