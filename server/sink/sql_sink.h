#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "server/sink/sink.h"
#include "server/sink/sql.h"

namespace opjudge {

// What the sinks on SQLite and on PostgreSQL share: all but how they connect, store a batch and
// measure themselves.
class SqlSink : public Sink {
 public:
  absl::StatusOr<Run> OpenRun(const Run& run) final;
  absl::StatusOr<ClientKey> OpenClient(const Run& run, const Client& client) final;
  absl::Status Append(std::span<Entry> entries) final;
  absl::Status CloseClient(ClientKey client, const v1::Account& account) final;
  absl::StatusOr<EvidenceStock> CountEvidence(ClientKey client, const v1::Verdict& failure) final;
  absl::StatusOr<bool> KeepEvidence(ClientKey client, const v1::Verdict& failure,
                                    const Exhibit& exhibit, uint64_t max_run_bytes) final;
  absl::StatusOr<Run> FindRunFor(const Viewer& viewer, std::string_view name) final;
  absl::StatusOr<std::vector<RunTotals>> ListRunsFor(const Viewer& viewer) final;
  absl::Status ReadRun(const Run& run, OnVerdict on_verdict, OnClient on_client) final;
  absl::Status ReadEvidenceFor(const Viewer& viewer, std::string_view call, v1::Evidence& evidence,
                               OnPiece on_piece) final;
  absl::StatusOr<std::vector<Activity>> ListActivity() final;
  absl::StatusOr<bool> DeleteRun(const Activity& listed) override;
  absl::Status FreeDeletedRuns() final;

 protected:
  using Work = absl::FunctionRef<absl::Status(sql::Connection&)>;

  // Lends a connection. It may run `work` again if that is lost, even after its commit.
  virtual absl::Status WithConnection(Work work) = 0;

  // Within a transaction: inserts the entries that are new, sets `is_new`, adds them to their
  // clients' counts and marks their runs as updated.
  virtual absl::Status InsertVerdicts(sql::Connection& database, std::span<Entry> entries) = 0;

  // These two return what `work` does, a Status or a StatusOr.
  template <typename Function>
  auto Read(const Function& work) {
    std::invoke_result_t<Function, sql::Connection&> result;
    const absl::Status status = WithConnection(
        [&](sql::Connection& database) { return StatusOf(result = work(database)); });
    if (!status.ok()) result = status;
    return result;
  }

  template <typename Function>
  auto Write(const Function& work) {
    return Read([&](sql::Connection& database) {
      std::invoke_result_t<Function, sql::Connection&> result;
      const absl::Status status = database.Write([&] { return StatusOf(result = work(database)); });
      if (!status.ok()) result = status;
      return result;
    });
  }

 private:
  static absl::Status StatusOf(const absl::Status& status) { return status; }
  template <typename T>
  static absl::Status StatusOf(const absl::StatusOr<T>& result) {
    return result.status();
  }
};

}  // namespace opjudge
