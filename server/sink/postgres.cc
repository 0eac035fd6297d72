#include "server/sink/postgres.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/database_url.h"

namespace opjudge::postgres {
namespace {

// PostgreSQL's fixed numbers for these types. With none, it takes the type from the statement.
constexpr Oid kNoType = 0;
constexpr Oid kBool = 16;
constexpr Oid kBytea = 17;
constexpr Oid kBigint = 20;
constexpr int kBinary = 1;

// A replica that froze must let go of its locks, and a verdict be on the disk once it is committed.
// On stale statistics, a bitmap scan would sort all of a client's verdicts for each page of them.
constexpr char kSettings[] = R"sql(
SET search_path = opjudge;
SET default_transaction_isolation = 'read committed';
SET idle_in_transaction_session_timeout = '30s';
SET enable_bitmapscan = off;
SET jit = off;
SELECT set_config('synchronous_commit', 'on', false)
  WHERE current_setting('synchronous_commit') = 'off';
)sql";

template <size_t kBytes>
std::string BigEndian(uint64_t number) {
  std::string bytes(kBytes, '\0');
  for (size_t i = kBytes; i-- > 0; number >>= 8) bytes[i] = static_cast<char>(number);
  return bytes;
}

// A parameter in PostgreSQL's binary format.
struct Value {
  explicit Value(bool truth) : type(kBool), number(BigEndian<1>(truth)) {}
  explicit Value(int64_t integer) : type(kBigint), number(BigEndian<8>(integer)) {}
  explicit Value(std::string_view text) : type(kBytea), borrowed(text) {}
  explicit Value(sql::Bytes bytes) : type(kNoType), borrowed(bytes.data) {}

  static Value Of(const sql::Parameter& parameter) {
    return std::visit([](auto held) { return Value(held); }, parameter);
  }

  // Never with a null pointer, which libpq takes for NULL.
  std::string_view bytes() const { return borrowed.empty() ? std::string_view(number) : borrowed; }

  Oid type;
  std::string number;
  std::string_view borrowed;
};

class Row final : public sql::Row {
 public:
  Row(const PGresult* result, int row) : result_(result), row_(row) {}

  bool IsNull(int column) const override { return PQgetisnull(result_, row_, column) != 0; }
  int64_t Integer(int column) const override {
    const std::string_view bytes = Text(column);
    uint64_t number = !bytes.empty() && static_cast<int8_t>(bytes[0]) < 0 ? UINT64_MAX : 0;
    for (const char byte : bytes) number = number << 8 | static_cast<uint8_t>(byte);
    return static_cast<int64_t>(number);
  }
  std::string_view Text(int column) const override {
    return {PQgetvalue(result_, row_, column),
            static_cast<size_t>(PQgetlength(result_, row_, column))};
  }

 private:
  const PGresult* result_;
  int row_;
};

// libpq's own errors quote the URL. And it would take the rest of a password that holds one of
// these characters for a host or a port, and name that.
absl::Status CheckUrl(const std::string& url) {
  const std::string_view rest = std::string_view(url).substr(url.find("://") + 3);
  const size_t at = rest.rfind('@');
  const bool ambiguous = (at != rest.npos && rest.find_first_of("@/?") < at) ||
                         std::ranges::any_of(rest, absl::ascii_isspace);
  PQconninfoOption* options = PQconninfoParse(url.c_str(), nullptr);
  const bool valid = options != nullptr && !ambiguous;
  PQconninfoFree(options);
  if (valid) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "--db is not a valid PostgreSQL URL; write postgresql://USER@HOST:PORT/NAME, with only "
      "libpq's parameters, and percent-encode any @, /, ?, &, % or space in its parts");
}

std::string FirstLine(std::string_view message) {
  return absl::StrReplaceAll(message.substr(0, message.find('\n')), {{"FATAL:  ", ""}});
}

}  // namespace

absl::StatusOr<Connection> Connection::Open(const std::string& url, SinkAccess access) {
  ABSL_RETURN_IF_ERROR(CheckUrl(url));
  // The URL comes last, so it overrides these. They bound the wait for a host that has vanished.
  const std::array<std::pair<const char*, const char*>, 9> options = {{
      {"fallback_application_name", "opjudge"},
      {"connect_timeout", "5"},
      {"keepalives_idle", "10"},
      {"keepalives_interval", "5"},
      {"keepalives_count", "3"},
      {"tcp_user_timeout", "25000"},
      {"target_session_attrs", access == SinkAccess::kWrite ? "read-write" : "any"},
      {"dbname", url.c_str()},
      {nullptr, nullptr},
  }};
  std::vector<const char*> names;
  std::vector<const char*> values;
  for (const auto& [name, value] : options) {
    names.push_back(name);
    values.push_back(value);
  }
  Connection connection;
  connection.name_ = WithoutPasswords(url);
  connection.handle_.reset(PQconnectdbParams(names.data(), values.data(), /*expand_dbname=*/1));
  PGconn* handle = connection.handle_.get();
  if (PQstatus(handle) != CONNECTION_OK) return connection.Away(PQerrorMessage(handle));
  PQsetNoticeProcessor(handle, [](void*, const char*) {}, nullptr);
  ABSL_RETURN_IF_ERROR(connection.ExecuteScript(kSettings));
  if (access == SinkAccess::kRead) {
    ABSL_RETURN_IF_ERROR(connection.ExecuteScript("SET default_transaction_read_only = on"));
  }
  return connection;
}

absl::Status Connection::Run(const char* sql, std::span<const sql::Parameter> parameters,
                             Visitor visit) {
  std::vector<Value> values;
  for (const sql::Parameter& parameter : parameters) values.push_back(Value::Of(parameter));
  std::vector<Oid> types;
  std::vector<const char*> data;
  std::vector<int> sizes;
  for (const Value& value : values) {
    types.push_back(value.type);
    data.push_back(value.bytes().data());
    sizes.push_back(static_cast<int>(value.bytes().size()));
  }
  const std::vector<int> formats(values.size(), kBinary);
  const Result result(PQexecParams(handle_.get(), absl::StrReplaceAll(sql, {{"?", "$"}}).c_str(),
                                   static_cast<int>(values.size()), types.data(), data.data(),
                                   sizes.data(), formats.data(), kBinary));
  ABSL_RETURN_IF_ERROR(Check(result.get()));
  changed_ = std::string_view(PQcmdTuples(result.get())) != "0";
  for (int row = 0; row < PQntuples(result.get()); ++row) {
    ABSL_RETURN_IF_ERROR(visit(Row(result.get(), row)));
  }
  return absl::OkStatus();
}

absl::Status Connection::Write(absl::FunctionRef<absl::Status()> body) {
  ABSL_RETURN_IF_ERROR(ExecuteScript("BEGIN"));
  absl::Status status = body();
  if (status.ok()) return ExecuteScript("COMMIT");
  ExecuteScript("ROLLBACK").IgnoreError();
  return status;
}

absl::Status Connection::ExecuteScript(const char* sql) {
  return Check(Result(PQexec(handle_.get(), sql)).get());
}

absl::Status Connection::Check(const PGresult* result) const {
  const ExecStatusType outcome = PQresultStatus(result);
  if (outcome == PGRES_COMMAND_OK || outcome == PGRES_TUPLES_OK) return absl::OkStatus();
  const char* state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
  const char* message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
  if (state == nullptr || message == nullptr) return Away(PQerrorMessage(handle_.get()));
  // A broken connection, a transaction that lost to another, a shutdown or a time-out, and a lock
  // that was not granted.
  constexpr std::array kPassing = {"08", "40", "57", "55P03"};
  const auto is = [&](const char* code) { return std::string_view(state).starts_with(code); };
  if (PQstatus(handle_.get()) != CONNECTION_OK || std::ranges::any_of(kPassing, is)) {
    return Away(message);
  }
  const std::string cause =
      absl::StrCat("cannot use the database ", name_, ": ", FirstLine(message));
  if (is("53")) {
    return absl::ResourceExhaustedError(cause + "; free some space or memory on its server");
  }
  if (is("42501")) {
    return absl::PermissionDeniedError(cause +
                                       "; make this user its owner, or choose another --db");
  }
  return absl::InternalError(cause + "; see its server's log, or choose another --db");
}

absl::Status Connection::Away(std::string_view cause) const {
  return absl::UnavailableError(absl::StrCat("cannot reach the database ", name_, ": ",
                                             FirstLine(cause),
                                             "; check that it runs, and --db and the password"));
}

void Array::Add(const sql::Parameter& element) {
  const Value value = Value::Of(element);
  if (count_++ == 0) {
    // One dimension, no NULL, the elements' type, their count and the first index.
    for (const uint32_t word : {1U, 0U, value.type == kBigint ? kBigint : kBytea, 0U, 1U}) {
      bytes_ += BigEndian<4>(word);
    }
  }
  bytes_ += BigEndian<4>(value.bytes().size());
  bytes_ += value.bytes();
}

sql::Parameter Array::AsParameter() {
  bytes_.replace(12, 4, BigEndian<4>(count_));
  return sql::Bytes{bytes_};
}

}  // namespace opjudge::postgres
