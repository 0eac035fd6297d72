// A thin layer over libpq. No error of it holds a password.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "libpq-fe.h"
#include "server/sink/access.h"
#include "server/sink/sql.h"

namespace opjudge::postgres {

// Text is stored as BYTEA, since a user's may hold NUL or be no UTF-8. An error is Unavailable if
// it may pass with another connection.
class Connection final : public sql::Connection {
 public:
  static absl::StatusOr<Connection> Open(const std::string& url, SinkAccess access);

  absl::Status Run(const char* sql, std::span<const sql::Parameter> parameters,
                   Visitor visit) override;
  absl::Status Write(absl::FunctionRef<absl::Status()> body) override;
  bool changed() const override { return changed_; }
  absl::Status Damaged() const override { return sql::DamagedDatabase(name_); }

  // Runs any number of statements.
  absl::Status ExecuteScript(const char* sql);

  // The URL without its secrets.
  const std::string& name() const { return name_; }

 private:
  struct Release {
    void operator()(PGconn* handle) const { PQfinish(handle); }
    void operator()(PGresult* result) const { PQclear(result); }
  };
  using Result = std::unique_ptr<PGresult, Release>;

  Connection() = default;

  absl::Status Check(const PGresult* result) const;
  absl::Status Away(std::string_view cause) const;

  std::string name_;
  std::unique_ptr<PGconn, Release> handle_;
  bool changed_ = false;
};

// One column of many rows, which all hold integers or all hold bytes. In a statement its parameter
// is a BIGINT[] or a BYTEA[].
class Array {
 public:
  void Add(const sql::Parameter& element);
  // Needs an element, and is valid until the next one is added.
  sql::Parameter AsParameter();
  size_t bytes() const { return bytes_.size(); }

 private:
  std::string bytes_;
  uint32_t count_ = 0;
};

}  // namespace opjudge::postgres
