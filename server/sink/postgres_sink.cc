// No two transactions deadlock: each locks clients before runs, and either in the order of their
// keys. Replicas that write to one run therefore take turns only for the commit.
#include "server/sink/postgres_sink.h"

#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "server/sink/postgres_pool.h"
#include "server/sink/postgres_schema.h"
#include "server/sink/retention.h"
#include "server/sink/sql_runs.h"
#include "server/sink/sql_sink.h"
#include "server/sink/sql_verdicts.h"

namespace opjudge {
namespace {

using postgres::Array;
using BytesOfClients = absl::flat_hash_map<Sink::ClientKey, int64_t>;

constexpr size_t kStatementBytes = size_t{4} << 20;
// What a verdict takes in its table and its index, beyond its size in the arrays.
constexpr int64_t kRowOverheadBytes = 24;

// Rows on their way to `unnest`.
template <size_t kColumns>
class Rows {
 public:
  void Add(const std::array<sql::Parameter, kColumns>& row) {
    for (size_t i = 0; i < kColumns; ++i) columns_[i].Add(row[i]);
  }

  size_t bytes() const {
    size_t sum = 0;
    for (const Array& column : columns_) sum += column.bytes();
    return sum;
  }

  std::array<sql::Parameter, kColumns> Parameters() {
    std::array<sql::Parameter, kColumns> parameters;
    std::ranges::transform(columns_, parameters.begin(), &Array::AsParameter);
    return parameters;
  }

 private:
  std::array<Array, kColumns> columns_;
};

absl::Status LockClients(sql::Connection& database, std::span<const Sink::Entry> entries) {
  std::set<Sink::ClientKey> clients;
  for (const Sink::Entry& entry : entries) clients.insert(entry.client);
  Array keys;
  for (const Sink::ClientKey client : clients) keys.Add(client);
  ABSL_ASSIGN_OR_RETURN(
      const std::optional<int64_t> found,
      database.Number("SELECT count(*) FROM (SELECT FROM client WHERE key = ANY (?1::BIGINT[]) "
                      "ORDER BY key FOR NO KEY UPDATE) AS locked",
                      keys.AsParameter()));
  return found == std::ssize(clients) ? absl::OkStatus() : sql::DeletedRun();
}

// Inserts as many of the first entries as go into one statement, and returns their number.
absl::StatusOr<size_t> InsertSome(sql::Connection& database, std::span<Sink::Entry> entries,
                                  BytesOfClients& added_bytes) {
  struct Sent {
    Sink::Entry* entry;
    int64_t bytes;
  };
  absl::flat_hash_map<std::pair<Sink::ClientKey, uint64_t>, Sent> sent;
  sql::VerdictEncoder encoder;
  Rows<std::tuple_size_v<sql::VerdictEncoder::Columns>> rows;
  size_t count = 0;
  for (; count < entries.size() && rows.bytes() < kStatementBytes; ++count) {
    Sink::Entry& entry = entries[count];
    entry.is_new = false;
    const auto [call, is_first] =
        sent.try_emplace({entry.client, entry.verdict->origin().sequence()}, Sent{&entry, 0});
    if (!is_first) continue;
    const size_t before = rows.bytes();
    rows.Add(encoder.Encode(entry));
    call->second.bytes = static_cast<int64_t>(rows.bytes() - before) + kRowOverheadBytes;
  }
  ABSL_RETURN_IF_ERROR(database.Run(
      "INSERT INTO verdict SELECT * FROM unnest(?1::BIGINT[], ?2::BIGINT[], ?3::BYTEA[], "
      "?4::BIGINT[], ?5::BIGINT[], ?6::BIGINT[], ?7::BYTEA[], ?8::BYTEA[], ?9::BIGINT[], "
      "?10::BIGINT[], ?11::BYTEA[], ?12::BYTEA[]) ON CONFLICT DO NOTHING "
      "RETURNING client, sequence",
      rows.Parameters(), [&](const sql::Row& row) {
        const auto call = sent.find({row.Integer(0), row.Integer(1)});
        if (call == sent.end()) return database.Damaged();
        call->second.entry->is_new = true;
        added_bytes[row.Integer(0)] += call->second.bytes;
        return absl::OkStatus();
      }));
  return count;
}

absl::Status AddToClients(sql::Connection& database, std::span<const Sink::Entry> entries,
                          const BytesOfClients& added_bytes) {
  Rows<7> rows;
  for (const auto& [client, passed, warned, failed, skipped, interrupted] :
       sql::CountNew(entries)) {
    rows.Add({client, passed, warned, failed, skipped, interrupted, added_bytes.at(client)});
  }
  std::set<int64_t> runs;
  ABSL_RETURN_IF_ERROR(database.Run(
      "UPDATE client SET passed = passed + p, warned = warned + w, failed = failed + f, "
      "skipped = skipped + s, interrupted = interrupted + i, bytes = bytes + b "
      "FROM unnest(?1::BIGINT[], ?2::BIGINT[], ?3::BIGINT[], ?4::BIGINT[], ?5::BIGINT[], "
      "?6::BIGINT[], ?7::BIGINT[]) AS added (k, p, w, f, s, i, b) WHERE key = k RETURNING run",
      rows.Parameters(), [&](const sql::Row& row) {
        runs.insert(row.Integer(0));
        return absl::OkStatus();
      }));
  for (const int64_t run : runs) {
    ABSL_RETURN_IF_ERROR(database.Execute("UPDATE run SET updated = ?1 WHERE key = ?2",
                                          absl::GetCurrentTimeNanos(), run));
    if (!database.changed()) return sql::DeletedRun();
  }
  return absl::OkStatus();
}

class PostgresSink final : public SqlSink {
 public:
  PostgresSink(std::string url, SinkAccess access, postgres::Connection first)
      : pool_(std::move(url), access, std::move(first)) {}

  absl::Status CheckWritable() override {
    return Write([](sql::Connection& database) {
      return database.Execute("UPDATE opjudge_version SET version = version");
    });
  }

  // A client that has not closed may have a stream on another replica, which renews its run.
  absl::StatusOr<bool> DeleteRun(const Activity& listed) override {
    const auto find_open_client = [&](sql::Connection& database) {
      return database.Number(
          "SELECT 1 FROM client JOIN run ON run.key = client.run "
          "WHERE owner = ?1 AND name = ?2 AND account IS NULL AND updated > ?3 LIMIT 1",
          listed.run.owner, listed.run.name, absl::ToUnixNanos(absl::Now() - Retention::kGrace));
    };
    ABSL_ASSIGN_OR_RETURN(const std::optional<int64_t> open, Read(find_open_client));
    if (open) return false;
    return SqlSink::DeleteRun(listed);
  }

  // The tables' own size does not fall when a run is deleted.
  absl::StatusOr<uint64_t> UsedBytes() override {
    const auto sum = [](sql::Connection& database) {
      return database.Number(
          "SELECT sum(bytes)::BIGINT FROM (SELECT key AS client, bytes FROM client UNION ALL "
          "SELECT client, bytes FROM evidence) AS parts WHERE client IN "
          "(SELECT client.key FROM client JOIN run ON run.key = client.run)");
    };
    ABSL_ASSIGN_OR_RETURN(const std::optional<int64_t> bytes, Read(sum));
    return bytes.value_or(0);
  }

 protected:
  absl::Status WithConnection(Work work) override { return pool_.Use(work); }

  absl::Status InsertVerdicts(sql::Connection& database, std::span<Entry> entries) override {
    ABSL_RETURN_IF_ERROR(LockClients(database, entries));
    BytesOfClients added_bytes;
    for (std::span<Entry> rest = entries; !rest.empty();) {
      ABSL_ASSIGN_OR_RETURN(const size_t count, InsertSome(database, rest, added_bytes));
      rest = rest.subspan(count);
    }
    return added_bytes.empty() ? absl::OkStatus() : AddToClients(database, entries, added_bytes);
  }

 private:
  postgres::Pool pool_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Sink>> OpenPostgresSink(const std::string& url, SinkAccess access) {
  ABSL_ASSIGN_OR_RETURN(postgres::Connection first, postgres::Connection::Open(url, access));
  ABSL_RETURN_IF_ERROR(access == SinkAccess::kWrite ? Migrate(first) : CheckSchema(first));
  return std::make_unique<PostgresSink>(url, access, std::move(first));
}

}  // namespace opjudge
