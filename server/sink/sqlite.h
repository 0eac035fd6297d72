// A thin layer over SQLite's C API, whose errors name the file, the cause and the cure.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sqlite3.h"

namespace opjudge::sqlite {

// Marks a parameter as a BLOB rather than TEXT.
struct Bytes {
  std::string_view data;
};

// One row of a result, valid while its visitor runs.
class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

  bool IsNull(int column) const { return sqlite3_column_type(statement_, column) == SQLITE_NULL; }
  int64_t Integer(int column) const { return sqlite3_column_int64(statement_, column); }
  // Of TEXT or a BLOB.
  std::string_view Text(int column) const;

 private:
  sqlite3_stmt* statement_;
};

// Not thread-safe.
class Connection {
 public:
  using Visitor = absl::FunctionRef<absl::Status(const Row&)>;

  // `location` and `flags` are those of sqlite3_open_v2. Errors call the database `name`.
  static absl::StatusOr<Connection> Open(const std::string& location, int flags, std::string name);

  // Runs one statement. `sql` must be a literal, since its address finds the prepared statement.
  absl::Status Query(const char* sql, Visitor visit, const auto&... parameters) {
    sqlite3_stmt* statement = Prepare(sql);
    if (statement == nullptr) return LastError();
    [[maybe_unused]] int index = 0;
    if (!((Bind(statement, ++index, parameters) == SQLITE_OK) && ...)) return LastError();
    return Step(statement, visit);
  }

  absl::Status Execute(const char* sql, const auto&... parameters) {
    return Query(sql, [](const Row&) { return absl::OkStatus(); }, parameters...);
  }

  // The first column of the last row. Empty if there is no row.
  absl::StatusOr<std::optional<int64_t>> Number(const char* sql, const auto&... parameters) {
    std::optional<int64_t> number;
    const auto keep = [&](const Row& row) {
      number = row.Integer(0);
      return absl::OkStatus();
    };
    if (absl::Status status = Query(sql, keep, parameters...); !status.ok()) return status;
    return number;
  }

  // Runs any number of statements, and keeps none prepared.
  absl::Status ExecuteScript(const std::string& sql);

  // Each runs `body` in a transaction, which is undone if that fails.
  absl::Status Read(absl::FunctionRef<absl::Status()> body) { return Transact("BEGIN", body); }
  absl::Status Write(absl::FunctionRef<absl::Status()> body) {
    return Transact("BEGIN IMMEDIATE", body);
  }

  // Whether the last statement wrote a row.
  bool changed() const { return sqlite3_changes(handle_.get()) > 0; }
  sqlite3* handle() const { return handle_.get(); }

  // Puts one of SQLite's result codes into words.
  absl::Status Error(int code) const;

 private:
  struct Release {
    void operator()(sqlite3* handle) const { sqlite3_close_v2(handle); }
    void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
  };

  Connection() = default;

  static int Bind(sqlite3_stmt* statement, int index, std::string_view text);
  static int Bind(sqlite3_stmt* statement, int index, Bytes bytes);
  static int Bind(sqlite3_stmt* statement, int index, int64_t number);

  sqlite3_stmt* Prepare(const char* sql);
  absl::Status Step(sqlite3_stmt* statement, Visitor visit) const;
  absl::Status Transact(const char* begin, absl::FunctionRef<absl::Status()> body);
  absl::Status LastError() const { return Error(sqlite3_errcode(handle_.get())); }

  std::string name_;
  std::unique_ptr<sqlite3, Release> handle_;
  absl::flat_hash_map<const void*, std::unique_ptr<sqlite3_stmt, Release>> statements_;
};

}  // namespace opjudge::sqlite
