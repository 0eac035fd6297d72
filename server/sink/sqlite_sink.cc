#include "server/sink/sqlite_sink.h"

#include <filesystem>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "server/sink/cause.h"
#include "server/sink/evidence.h"
#include "server/sink/sqlite.h"
#include "server/sink/sqlite_evidence.h"
#include "server/sink/sqlite_runs.h"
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

// From the columns that InsertVerdict writes after `client`.
bool ReadVerdict(const Row& row, v1::Verdict& verdict) {
  if (!verdict.ParseFromString(row.Text(10))) return false;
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
  return true;
}

// The fields that have no column of their own.
void CopyDetails(const v1::Verdict& from, v1::Verdict& to) {
  *to.mutable_outputs() = from.outputs();
  to.set_strided_input(from.strided_input());
  to.set_overflow(from.overflow());
  to.set_reproducible(from.reproducible());
  to.clear_error_map();
  if (from.has_error_map()) *to.mutable_error_map() = from.error_map();
}

struct StoredClient {
  Sink::ClientKey key;
  Client client;
  std::optional<v1::Account> account;
};

class SqliteSink final : public Sink {
 public:
  explicit SqliteSink(sqlite::Connection database) : database_(std::move(database)) {}

  absl::StatusOr<Run> OpenRun(const Run& run) override {
    if (run.name.empty()) return absl::InvalidArgumentError("the run has no name; give it one");
    const absl::MutexLock lock(mutex_);
    ABSL_RETURN_IF_ERROR(database_.Write([&] {
      return database_.Execute(
          "INSERT INTO run (owner, name, standard, command, started, updated) "
          "VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET updated = excluded.updated",
          run.owner, run.name, run.standard, run.command, absl::ToUnixNanos(run.started),
          absl::GetCurrentTimeNanos());
    }));
    return sqlite::FindRun(database_, {.name = run.owner}, run.name);
  }

  absl::StatusOr<ClientKey> OpenClient(const Run& run, const Client& client) override {
    const absl::MutexLock lock(mutex_);
    std::optional<ClientKey> key;
    ABSL_RETURN_IF_ERROR(database_.Write([&]() -> absl::Status {
      ABSL_ASSIGN_OR_RETURN(const int64_t run_key, SelectRunKey(database_, run));
      ABSL_RETURN_IF_ERROR(database_.Execute(
          "INSERT INTO client (id, run, host) SELECT ?1, ?2, ?3 WHERE NOT EXISTS (SELECT 1 FROM "
          "client JOIN run ON run.key = client.run WHERE id = ?1 AND owner = ?4)",
          client.id, run_key, client.host, run.owner));
      ABSL_ASSIGN_OR_RETURN(key, database_.Number("SELECT key FROM client WHERE id = ? AND run = ?",
                                                  client.id, run_key));
      if (key) return MarkUpdated(*key);
      return absl::AlreadyExistsError(absl::StrCat(
          "the client ", client.id, " belongs to another run; give each process a new id"));
    }));
    return key.value();
  }

  absl::Status Append(std::span<Entry> entries) override {
    if (entries.empty()) return absl::OkStatus();
    const absl::MutexLock lock(mutex_);
    return database_.Write([&]() -> absl::Status {
      absl::flat_hash_map<ClientKey, Counts> added;
      for (Entry& entry : entries) {
        ABSL_RETURN_IF_ERROR(InsertVerdict(entry.client, *entry.verdict));
        entry.is_new = database_.changed();
        if (entry.is_new) {
          added[entry.client].Add(*entry.verdict);
        } else {
          ABSL_RETURN_IF_ERROR(TakeStoredVerdict(entry));
        }
      }
      for (const auto& [client, counts] : added) {
        ABSL_RETURN_IF_ERROR(MarkUpdated(client));
        ABSL_RETURN_IF_ERROR(database_.Execute(
            "UPDATE client SET passed = passed + ?, warned = warned + ?, failed = failed + ?, "
            "skipped = skipped + ?, interrupted = interrupted + ? WHERE key = ?",
            counts.passed, counts.warned, counts.failed, counts.skipped, counts.interrupted,
            client));
      }
      return absl::OkStatus();
    });
  }

  absl::Status CloseClient(ClientKey client, const v1::Account& account) override {
    const absl::MutexLock lock(mutex_);
    return database_.Write([&]() -> absl::Status {
      ABSL_RETURN_IF_ERROR(MarkUpdated(client));
      return database_.Execute("UPDATE client SET account = ? WHERE key = ?",
                               sqlite::Bytes{account.SerializeAsString()}, client);
    });
  }

  absl::StatusOr<EvidenceStock> CountEvidence(ClientKey client,
                                              const v1::Verdict& failure) override {
    const absl::MutexLock lock(mutex_);
    return sqlite::CountEvidence(database_, client, failure);
  }

  absl::StatusOr<bool> KeepEvidence(ClientKey client, const v1::Verdict& failure,
                                    const Exhibit& exhibit, uint64_t max_run_bytes) override {
    return Change(
        [&] { return InsertEvidence(database_, client, failure, exhibit, max_run_bytes); });
  }

  absl::Status ReadEvidenceFor(const Viewer& viewer, std::string_view call, v1::Evidence& evidence,
                               OnPiece on_piece) override {
    ABSL_ASSIGN_OR_RETURN(const int64_t key, FindEvidence(viewer, call, evidence));
    for (int64_t position = 0;; ++position) {
      absl::ReleasableMutexLock lock(mutex_);
      ABSL_ASSIGN_OR_RETURN(const std::string piece, SelectPiece(database_, key, position));
      lock.Release();
      if (piece.empty()) return absl::OkStatus();
      ABSL_RETURN_IF_ERROR(on_piece(piece));
    }
  }

  absl::Status CheckWritable() override {
    const absl::MutexLock lock(mutex_);
    return database_.Write([&] { return MarkAsOurs(database_); });
  }

  absl::StatusOr<Run> FindRunFor(const Viewer& viewer, std::string_view name) override {
    const absl::MutexLock lock(mutex_);
    return sqlite::FindRun(database_, viewer, name);
  }

  absl::StatusOr<std::vector<RunTotals>> ListRunsFor(const Viewer& viewer) override {
    const absl::MutexLock lock(mutex_);
    return sqlite::ListRuns(database_, viewer);
  }

  // The accounts are read first, so a client that has one also has its verdicts.
  absl::Status ReadRun(const Run& run, OnVerdict on_verdict, OnClient on_client) override {
    ABSL_ASSIGN_OR_RETURN(const std::vector<StoredClient> clients, ReadClients(run));
    std::vector<v1::Verdict> page(kPageVerdicts);
    for (const auto& [key, client, account] : clients) {
      for (int64_t next = 0;; next = static_cast<int64_t>(page.back().origin().sequence()) + 1) {
        ABSL_ASSIGN_OR_RETURN(const size_t count, ReadPage(run, key, next, page));
        for (const v1::Verdict& verdict : std::span(page).first(count)) {
          ABSL_RETURN_IF_ERROR(on_verdict(client, verdict));
        }
        if (count < page.size() || page.back().origin().sequence() >= INT64_MAX) break;
      }
      ABSL_RETURN_IF_ERROR(on_client(client, account ? &*account : nullptr));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Activity>> ListActivity() override {
    const absl::MutexLock lock(mutex_);
    return sqlite::ListActivity(database_);
  }

  absl::StatusOr<bool> DeleteRun(const Activity& listed) override {
    ABSL_ASSIGN_OR_RETURN(const bool deleted, Change([&] { return UnlistRun(database_, listed); }));
    // In short transactions, between which verdicts are stored. This also ends what a crash began.
    for (bool more = true; more; absl::SleepFor(absl::Milliseconds(1))) {
      ABSL_ASSIGN_OR_RETURN(more, Change([&] { return SweepUnlisted(database_); }));
    }
    return deleted;
  }

  absl::StatusOr<uint64_t> UsedBytes() override {
    const absl::MutexLock lock(mutex_);
    ABSL_ASSIGN_OR_RETURN(
        const std::optional<int64_t> bytes,
        database_.Number("SELECT (page_count - freelist_count) * page_size "
                         "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"));
    return bytes.value_or(0);
  }

 private:
  static constexpr size_t kPageVerdicts = 1000;

  absl::StatusOr<bool> Change(absl::FunctionRef<absl::StatusOr<bool>()> change) {
    const absl::MutexLock lock(mutex_);
    absl::StatusOr<bool> result;
    ABSL_RETURN_IF_ERROR(database_.Write([&] { return (result = change()).status(); }));
    return result;
  }

  absl::StatusOr<int64_t> FindEvidence(const Viewer& viewer, std::string_view id,
                                       v1::Evidence& evidence) {
    ABSL_ASSIGN_OR_RETURN(const CallKey call, CallKey::Parse(id));
    const absl::MutexLock lock(mutex_);
    ABSL_ASSIGN_OR_RETURN(
        const std::optional<ClientKey> client,
        database_.Number("SELECT client.key FROM client JOIN run ON run.key = run "
                         "WHERE id = ?1 AND (?2 OR owner = ?3) ORDER BY owner = ?3 DESC LIMIT 1",
                         call.client, viewer.sees_all, viewer.name));
    if (!client) return NoSuchCall(id);
    v1::Verdict verdict;
    ABSL_ASSIGN_OR_RETURN(const size_t count,
                          SelectVerdicts(*client, call.sequence, {&verdict, 1}));
    if (count == 0 || std::cmp_not_equal(verdict.origin().sequence(), call.sequence))
      return NoSuchCall(id);
    return SelectEvidence(database_, *client, id, verdict, evidence);
  }

  absl::StatusOr<std::vector<StoredClient>> ReadClients(const Run& run) {
    const absl::MutexLock lock(mutex_);
    ABSL_ASSIGN_OR_RETURN(const int64_t run_key, SelectRunKey(database_, run));
    std::vector<StoredClient> clients;
    ABSL_RETURN_IF_ERROR(database_.Query(
        "SELECT key, id, host, account FROM client WHERE run = ? ORDER BY key",
        [&](const Row& row) {
          clients.push_back({row.Integer(0), {std::string(row.Text(1)), std::string(row.Text(2))}});
          const bool whole =
              row.IsNull(3) || clients.back().account.emplace().ParseFromString(row.Text(3));
          return whole ? absl::OkStatus() : database_.Error(SQLITE_CORRUPT);
        },
        run_key));
    return clients;
  }

  // Returns how much of `page` it has filled.
  absl::StatusOr<size_t> ReadPage(const Run& run, ClientKey client, int64_t first,
                                  std::span<v1::Verdict> page) {
    const absl::MutexLock lock(mutex_);
    ABSL_ASSIGN_OR_RETURN(const size_t count, SelectVerdicts(client, first, page));
    // Or else a run that is being deleted would pass for a short one.
    ABSL_RETURN_IF_ERROR(SelectRunKey(database_, run).status());
    return count;
  }

  // These need `mutex_`.

  absl::Status MarkUpdated(ClientKey client) {
    ABSL_RETURN_IF_ERROR(database_.Execute(
        "UPDATE run SET updated = ? WHERE key = (SELECT run FROM client WHERE key = ?)",
        absl::GetCurrentTimeNanos(), client));
    if (database_.changed()) return absl::OkStatus();
    return absl::NotFoundError("the run was deleted from the database; start another");
  }

  absl::Status InsertVerdict(ClientKey client, const v1::Verdict& verdict) {
    CopyDetails(verdict, outputs_);
    if (!outputs_.SerializeToString(&output_bytes_)) return database_.Error(SQLITE_TOOBIG);
    const v1::Origin& origin = verdict.origin();
    return database_.Execute(
        "INSERT OR IGNORE INTO verdict (client, sequence, op, rank, step, phase, module, source, "
        "status, cause, reason, outputs) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        client, static_cast<int64_t>(origin.sequence()), origin.op(), origin.rank(),
        static_cast<int64_t>(origin.step()), origin.phase(), origin.module(), origin.source(),
        verdict.status(), verdict.cause(), verdict.reason(), sqlite::Bytes{output_bytes_});
  }

  absl::StatusOr<size_t> SelectVerdicts(ClientKey client, int64_t first,
                                        std::span<v1::Verdict> verdicts) {
    size_t count = 0;
    ABSL_RETURN_IF_ERROR(database_.Query(
        "SELECT sequence, op, rank, step, phase, module, source, status, cause, reason, outputs "
        "FROM verdict WHERE client = ? AND sequence >= ? ORDER BY sequence LIMIT ?",
        [&](const Row& row) {
          return ReadVerdict(row, verdicts[count++]) ? absl::OkStatus()
                                                     : database_.Error(SQLITE_CORRUPT);
        },
        client, first, std::ssize(verdicts)));
    return count;
  }

  absl::Status TakeStoredVerdict(const Entry& entry) {
    v1::Verdict stored;
    const auto sequence = static_cast<int64_t>(entry.verdict->origin().sequence());
    ABSL_RETURN_IF_ERROR(SelectVerdicts(entry.client, sequence, {&stored, 1}).status());
    // The origin may be borrowed, and is the same.
    entry.verdict->set_status(stored.status());
    entry.verdict->set_cause(stored.cause());
    entry.verdict->set_reason(stored.reason());
    CopyDetails(stored, *entry.verdict);
    return absl::OkStatus();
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
