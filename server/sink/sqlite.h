// A thin layer over SQLite's C API.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "server/sink/sql.h"
#include "sqlite3.h"

namespace opjudge::sqlite {

class Connection final : public sql::Connection {
 public:
  // `location` and `flags` are those of sqlite3_open_v2. Errors call the database `name`.
  static absl::StatusOr<Connection> Open(const std::string& location, int flags, std::string name);

  absl::Status Run(const char* sql, std::span<const sql::Parameter> parameters,
                   Visitor visit) override;
  absl::Status Write(absl::FunctionRef<absl::Status()> body) override;
  bool changed() const override { return sqlite3_changes(handle_.get()) > 0; }
  absl::Status Damaged() const override { return sql::DamagedDatabase(name_); }

  // Runs any number of statements, and keeps none prepared.
  absl::Status ExecuteScript(const std::string& sql);

  sqlite3* handle() const { return handle_.get(); }

  // Puts one of SQLite's result codes into words.
  absl::Status Error(int code) const;

 private:
  struct Release {
    void operator()(sqlite3* handle) const { sqlite3_close_v2(handle); }
    void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
  };

  Connection() = default;

  sqlite3_stmt* Prepare(const char* sql);
  absl::Status LastError() const { return Error(sqlite3_errcode(handle_.get())); }

  std::string name_;
  std::unique_ptr<sqlite3, Release> handle_;
  absl::flat_hash_map<const void*, std::unique_ptr<sqlite3_stmt, Release>> statements_;
};

}  // namespace opjudge::sqlite
