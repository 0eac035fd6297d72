// What the sinks need of an SQL database. Its errors name the database, the cause and the cure.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <variant>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace opjudge::sql {

// Marks a parameter as binary data rather than text. Either may hold any byte.
struct Bytes {
  std::string_view data;
};

using Parameter = std::variant<bool, int64_t, std::string_view, Bytes>;

// One row of a result, valid while its visitor runs. NULL reads as 0 or as empty.
class Row {
 public:
  virtual ~Row() = default;

  virtual bool IsNull(int column) const = 0;
  virtual int64_t Integer(int column) const = 0;
  // Of text or of binary data.
  virtual std::string_view Text(int column) const = 0;
};

// Not thread-safe.
class Connection {
 public:
  using Visitor = absl::FunctionRef<absl::Status(const Row&)>;

  virtual ~Connection() = default;

  // Runs one statement, whose parameters are ?1, ?2 and so on. `sql` must be a literal, since its
  // address may find the prepared statement.
  virtual absl::Status Run(const char* sql, std::span<const Parameter> parameters,
                           Visitor visit) = 0;

  // Runs `body` in a transaction, which is undone if that fails.
  virtual absl::Status Write(absl::FunctionRef<absl::Status()> body) = 0;

  // Whether the last statement wrote a row.
  virtual bool changed() const = 0;

  // For a stored value that makes no sense.
  virtual absl::Status Damaged() const = 0;

  absl::Status Query(const char* sql, Visitor visit, const auto&... parameters) {
    return Run(sql, std::array<Parameter, sizeof...(parameters)>{Parameter(parameters)...}, visit);
  }

  absl::Status Execute(const char* sql, const auto&... parameters) {
    return Query(sql, Ignore, parameters...);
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

  static absl::Status Ignore(const Row& /*row*/) { return absl::OkStatus(); }
};

// The errors that read the same for every kind of database.
absl::Status DamagedDatabase(std::string_view name);
absl::Status NewerSchema(std::string_view name, int64_t version, int64_t known);

}  // namespace opjudge::sql
