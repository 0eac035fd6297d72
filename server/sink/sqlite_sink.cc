#include "server/sink/sqlite_sink.h"

#include <filesystem>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "server/sink/cause.h"
#include "server/sink/sqlite.h"
#include "server/sink/sqlite_schema.h"

namespace opjudge {
namespace {

using sqlite::Row;

struct Counts {
  void Add(const v1::Verdict& verdict) {
    if (verdict.status() == v1::STATUS_PASS) {
      ++passed;
    } else if (verdict.status() == v1::STATUS_WARN) {
      ++warned;
    } else if (verdict.status() == v1::STATUS_FAIL) {
      ++failed;
    } else {
      ++skipped;
      if (LeavesCheckIncomplete(verdict.cause())) ++interrupted;
    }
  }

  int64_t passed = 0;
  int64_t warned = 0;
  int64_t failed = 0;
  int64_t skipped = 0;
  int64_t interrupted = 0;
};

// From the first four columns.
Run ToRun(const Row& row) {
  return {std::string(row.Text(0)), std::string(row.Text(1)), std::string(row.Text(2)),
          absl::FromUnixNanos(row.Integer(3))};
}

class SqliteSink final : public Sink {
 public:
  explicit SqliteSink(sqlite::Connection database) : database_(std::move(database)) {}

  absl::StatusOr<Run> OpenRun(const Run& run) override {
    if (run.name.empty()) return absl::InvalidArgumentError("the run has no name; give it one");
    const absl::MutexLock lock(mutex_);
    ABSL_RETURN_IF_ERROR(database_.Write([&] {
      return database_.Execute(
          "INSERT OR IGNORE INTO run (name, standard, command, started) VALUES (?, ?, ?, ?)",
          run.name, run.standard, run.command, absl::ToUnixNanos(run.started));
    }));
    return SelectRun(run.name);
  }

  absl::StatusOr<ClientKey> OpenClient(std::string_view run, const Client& client) override {
    if (run.empty()) return absl::NotFoundError("the client names no run; open one first");
    const absl::MutexLock lock(mutex_);
    ClientKey key = 0;
    ABSL_RETURN_IF_ERROR(database_.Write([&]() -> absl::Status {
      ABSL_RETURN_IF_ERROR(SelectRun(run).status());
      ABSL_RETURN_IF_ERROR(database_.Execute(
          "INSERT OR IGNORE INTO client (id, run, host) SELECT ?, key, ? FROM run WHERE name = ?",
          client.id, client.host, run));
      return database_.Query(
          "SELECT client.key, name FROM client JOIN run ON run.key = client.run WHERE id = ?",
          [&](const Row& row) {
            key = row.Integer(0);
            if (row.Text(1) == run) return absl::OkStatus();
            return absl::AlreadyExistsError(absl::StrCat(
                "the client ", client.id, " belongs to another run; give each process a new id"));
          },
          client.id);
    }));
    return key;
  }

  absl::Status Append(std::span<const Entry> entries) override {
    if (entries.empty()) return absl::OkStatus();
    const absl::MutexLock lock(mutex_);
    return database_.Write([&]() -> absl::Status {
      absl::flat_hash_map<ClientKey, Counts> added;
      for (const Entry& entry : entries) {
        ABSL_RETURN_IF_ERROR(InsertVerdict(entry.client, *entry.verdict));
        if (database_.changed()) added[entry.client].Add(*entry.verdict);
      }
      for (const auto& [client, counts] : added) {
        ABSL_RETURN_IF_ERROR(
            UpdateClient("UPDATE client SET passed = passed + ?2, failed = failed + ?3, "
                         "skipped = skipped + ?4, interrupted = interrupted + ?5, "
                         "warned = warned + ?6 WHERE key = ?1",
                         client, counts.passed, counts.failed, counts.skipped, counts.interrupted,
                         counts.warned));
      }
      return absl::OkStatus();
    });
  }

  absl::Status CloseClient(ClientKey client, const v1::Account& account) override {
    const absl::MutexLock lock(mutex_);
    return database_.Write([&] {
      return UpdateClient("UPDATE client SET account = ?2 WHERE key = ?1", client,
                          sqlite::Bytes{account.SerializeAsString()});
    });
  }

  absl::StatusOr<Run> FindRun(std::string_view name) override {
    const absl::MutexLock lock(mutex_);
    return SelectRun(name);
  }

  absl::StatusOr<std::vector<RunTotals>> ListRuns() override {
    const absl::MutexLock lock(mutex_);
    std::vector<RunTotals> runs;
    ABSL_RETURN_IF_ERROR(database_.Query(
        "SELECT name, standard, command, started, passed, failed, skipped, interrupted, account, "
        "warned FROM run LEFT JOIN client ON client.run = run.key ORDER BY started, run.key",
        [&](const Row& row) {
          if (runs.empty() || runs.back().run.name != row.Text(0)) {
            runs.push_back({.run = ToRun(row), .complete = true});
          }
          RunTotals& totals = runs.back();
          totals.passed += row.Integer(4);
          totals.failed += row.Integer(5);
          totals.skipped += row.Integer(6);
          totals.interrupted += row.Integer(7);
          totals.warned += row.Integer(9);
          v1::Account account;
          if (!account.ParseFromString(row.Text(8))) return database_.Error(SQLITE_CORRUPT);
          const uint64_t verdicts =
              row.Integer(4) + row.Integer(5) + row.Integer(6) + row.Integer(9);
          if (row.IsNull(8) || verdicts < account.captured()) totals.complete = false;
          return absl::OkStatus();
        }));
    return runs;
  }

  absl::Status ReadRun(
      std::string_view name, absl::FunctionRef<void(const Client&, const v1::Verdict&)> on_verdict,
      absl::FunctionRef<void(const Client&, const v1::Account*)> on_client) override {
    const absl::MutexLock lock(mutex_);
    const auto read_client = [&](const Row& row) -> absl::Status {
      const Client client{std::string(row.Text(1)), std::string(row.Text(2))};
      ABSL_RETURN_IF_ERROR(SelectVerdicts(
          row.Integer(0), [&](const v1::Verdict& verdict) { on_verdict(client, verdict); }));
      v1::Account account;
      if (!account.ParseFromString(row.Text(3))) return database_.Error(SQLITE_CORRUPT);
      on_client(client, row.IsNull(3) ? nullptr : &account);
      return absl::OkStatus();
    };
    return database_.Read([&]() -> absl::Status {
      ABSL_ASSIGN_OR_RETURN(const Run run, SelectRun(name));
      return database_.Query(
          "SELECT client.key, id, host, account FROM client JOIN run ON run.key = client.run "
          "WHERE name = ? ORDER BY client.key",
          read_client, run.name);
    });
  }

 private:
  // These need `mutex_`.

  absl::StatusOr<Run> SelectRun(std::string_view name) {
    std::optional<Run> run;
    const auto keep = [&](const Row& row) {
      run = ToRun(row);
      return absl::OkStatus();
    };
    ABSL_RETURN_IF_ERROR(
        name.empty()
            ? database_.Query("SELECT name, standard, command, started FROM run "
                              "ORDER BY started DESC, key DESC LIMIT 1",
                              keep)
            : database_.Query("SELECT name, standard, command, started FROM run WHERE name = ?",
                              keep, name));
    if (run.has_value()) return *std::move(run);
    return absl::NotFoundError(
        name.empty()
            ? "the database has no runs; make one with `opjudge run`"
            : absl::StrCat("the database has no run '", name, "'; `opjudge runs` lists its runs"));
  }

  absl::Status UpdateClient(const char* sql, ClientKey client, const auto&... values) {
    ABSL_RETURN_IF_ERROR(database_.Execute(sql, client, values...));
    if (database_.changed()) return absl::OkStatus();
    return absl::NotFoundError("the database has no such client; open it first");
  }

  absl::Status InsertVerdict(ClientKey client, const v1::Verdict& verdict) {
    *outputs_.mutable_outputs() = verdict.outputs();
    if (!outputs_.SerializeToString(&output_bytes_)) return database_.Error(SQLITE_TOOBIG);
    const v1::Origin& origin = verdict.origin();
    return database_.Execute(
        "INSERT OR IGNORE INTO verdict (client, sequence, op, rank, step, phase, module, source, "
        "status, cause, reason, outputs) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        client, static_cast<int64_t>(origin.sequence()), origin.op(), origin.rank(),
        static_cast<int64_t>(origin.step()), origin.phase(), origin.module(), origin.source(),
        verdict.status(), verdict.cause(), verdict.reason(), sqlite::Bytes{output_bytes_});
  }

  absl::Status SelectVerdicts(ClientKey client, absl::FunctionRef<void(const v1::Verdict&)> visit) {
    v1::Verdict verdict;
    return database_.Query(
        "SELECT sequence, op, rank, step, phase, module, source, status, cause, reason, outputs "
        "FROM verdict WHERE client = ? ORDER BY sequence",
        [&](const Row& row) {
          if (!verdict.ParseFromString(row.Text(10))) return database_.Error(SQLITE_CORRUPT);
          v1::Origin& origin = *verdict.mutable_origin();
          origin.set_sequence(row.Integer(0));
          origin.set_op(row.Text(1));
          origin.set_rank(row.Integer(2));
          origin.set_step(row.Integer(3));
          origin.set_phase(static_cast<v1::Phase>(row.Integer(4)));
          origin.set_module(row.Text(5));
          origin.set_source(row.Text(6));
          verdict.set_status(static_cast<v1::Status>(row.Integer(7)));
          verdict.set_cause(static_cast<v1::Cause>(row.Integer(8)));
          verdict.set_reason(row.Text(9));
          visit(verdict);
          return absl::OkStatus();
        },
        client);
  }

  absl::Mutex mutex_;
  sqlite::Connection database_;
  // Kept between verdicts for their buffers.
  v1::Verdict outputs_;
  std::string output_bytes_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Sink>> OpenSqliteSink(const std::string& path, SinkAccess access) {
  ABSL_ASSIGN_OR_RETURN(sqlite::Connection database, OpenVerdictDatabase(path, access));
  return std::make_unique<SqliteSink>(std::move(database));
}

bool IsPartOfDatabase(const std::string& path, const std::string& database) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const std::string file = fs::canonical(database, ignored).string();
  return fs::equivalent(path, file, ignored) || fs::equivalent(path, file + "-wal", ignored) ||
         fs::equivalent(path, file + "-shm", ignored);
}

}  // namespace opjudge
