#include "server/sink/sqlite_sink.h"

#include <filesystem>
#include <optional>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/synchronization/mutex.h"
#include "server/sink/sql_runs.h"
#include "server/sink/sql_sink.h"
#include "server/sink/sql_verdicts.h"
#include "server/sink/sqlite.h"
#include "server/sink/sqlite_schema.h"

namespace opjudge {
namespace {

class SqliteSink final : public SqlSink {
 public:
  explicit SqliteSink(sqlite::Connection database) : database_(std::move(database)) {}

  absl::Status CheckWritable() override {
    return Write([&](sql::Connection&) { return MarkAsOurs(database_); });
  }

  absl::StatusOr<uint64_t> UsedBytes() override {
    const absl::MutexLock lock(mutex_);
    ABSL_ASSIGN_OR_RETURN(
        const std::optional<int64_t> bytes,
        database_.Number("SELECT (page_count - freelist_count) * page_size "
                         "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"));
    return bytes.value_or(0);
  }

 protected:
  absl::Status WithConnection(Work work) override {
    const absl::MutexLock lock(mutex_);
    return work(database_);
  }

  absl::Status InsertVerdicts(sql::Connection& database, std::span<Entry> entries) override {
    sql::VerdictEncoder encoder;
    for (Entry& entry : entries) {
      ABSL_RETURN_IF_ERROR(
          database.Run("INSERT OR IGNORE INTO verdict VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                       encoder.Encode(entry), sql::Connection::Ignore));
      entry.is_new = database.changed();
    }
    for (const auto& [client, passed, warned, failed, skipped, interrupted] :
         sql::CountNew(entries)) {
      ABSL_RETURN_IF_ERROR(database.Execute(
          "UPDATE client SET passed = passed + ?, warned = warned + ?, failed = failed + ?, "
          "skipped = skipped + ?, interrupted = interrupted + ? WHERE key = ?",
          passed, warned, failed, skipped, interrupted, client));
      ABSL_RETURN_IF_ERROR(MarkUpdated(database, client));
    }
    return absl::OkStatus();
  }

 private:
  absl::Mutex mutex_;
  sqlite::Connection database_;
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
