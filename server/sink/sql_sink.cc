#include "server/sink/sql_sink.h"

#include <string>

#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "server/sink/sql_evidence.h"
#include "server/sink/sql_runs.h"
#include "server/sink/sql_verdicts.h"

namespace opjudge {

using sql::Connection;

absl::StatusOr<Run> SqlSink::OpenRun(const Run& run) {
  if (run.name.empty()) return absl::InvalidArgumentError("the run has no name; give it one");
  return Write([&](Connection& database) { return sql::OpenRun(database, run); });
}

absl::StatusOr<Sink::ClientKey> SqlSink::OpenClient(const Run& run, const Client& client) {
  return Write([&](Connection& database) { return sql::OpenClient(database, run, client); });
}

absl::Status SqlSink::Append(std::span<Entry> entries) {
  if (entries.empty()) return absl::OkStatus();
  return Write([&](Connection& database) -> absl::Status {
    ABSL_RETURN_IF_ERROR(InsertVerdicts(database, entries));
    return TakeStoredVerdicts(database, entries);
  });
}

absl::Status SqlSink::CloseClient(ClientKey client, const v1::Account& account) {
  return Write([&](Connection& database) -> absl::Status {
    ABSL_RETURN_IF_ERROR(database.Execute("UPDATE client SET account = ?1 WHERE key = ?2",
                                          sql::Bytes{account.SerializeAsString()}, client));
    return MarkUpdated(database, client);
  });
}

absl::StatusOr<Sink::EvidenceStock> SqlSink::CountEvidence(ClientKey client,
                                                           const v1::Verdict& failure) {
  return Read([&](Connection& database) { return sql::CountEvidence(database, client, failure); });
}

absl::StatusOr<bool> SqlSink::KeepEvidence(ClientKey client, const v1::Verdict& failure,
                                           const Exhibit& exhibit, uint64_t max_run_bytes) {
  absl::Status kept = Write([&](Connection& database) {
    return InsertEvidence(database, client, failure, exhibit, max_run_bytes);
  });
  if (kept.ok() || absl::IsOutOfRange(kept) || absl::IsNotFound(kept)) return kept.ok();
  return kept;
}

absl::StatusOr<Run> SqlSink::FindRunFor(const Viewer& viewer, std::string_view name) {
  return Read([&](Connection& database) { return sql::FindRun(database, viewer, name); });
}

absl::StatusOr<std::vector<RunTotals>> SqlSink::ListRunsFor(const Viewer& viewer) {
  return Read([&](Connection& database) { return sql::ListRuns(database, viewer); });
}

// The accounts are read first, so a client that has one also has its verdicts.
absl::Status SqlSink::ReadRun(const Run& run, OnVerdict on_verdict, OnClient on_client) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<sql::StoredClient> clients,
                        Read([&](Connection& database) { return SelectClients(database, run); }));
  std::vector<v1::Verdict> page(sql::kPageVerdicts);
  const auto read_page = [&](ClientKey client, int64_t first) {
    return Read([&](Connection& database) -> absl::StatusOr<size_t> {
      ABSL_ASSIGN_OR_RETURN(const size_t count, SelectVerdicts(database, client, first, page));
      // Or else a run that is being deleted would pass for a short one.
      ABSL_ASSIGN_OR_RETURN(const bool listed, IsListed(database, client));
      if (!listed) return NoSuchRun(run.name);
      return count;
    });
  };
  for (const auto& [key, client, account] : clients) {
    for (int64_t next = 0;; next = static_cast<int64_t>(page.back().origin().sequence()) + 1) {
      ABSL_ASSIGN_OR_RETURN(const size_t count, read_page(key, next));
      for (const v1::Verdict& verdict : std::span(page).first(count)) {
        ABSL_RETURN_IF_ERROR(on_verdict(client, verdict));
      }
      if (count < page.size() || page.back().origin().sequence() >= INT64_MAX) break;
    }
    ABSL_RETURN_IF_ERROR(on_client(client, account ? &*account : nullptr));
  }
  return absl::OkStatus();
}

absl::Status SqlSink::ReadEvidenceFor(const Viewer& viewer, std::string_view call,
                                      v1::Evidence& evidence, OnPiece on_piece) {
  const auto find = [&](Connection& database) {
    return FindEvidence(database, viewer, call, evidence);
  };
  ABSL_ASSIGN_OR_RETURN(const int64_t key, Read(find));
  for (int64_t position = 0;; ++position) {
    const auto select = [&](Connection& database) { return SelectPiece(database, key, position); };
    ABSL_ASSIGN_OR_RETURN(const std::string piece, Read(select));
    if (piece.empty()) return absl::OkStatus();
    ABSL_RETURN_IF_ERROR(on_piece(piece));
  }
}

absl::StatusOr<std::vector<Sink::Activity>> SqlSink::ListActivity() {
  return Read(&sql::ListActivity);
}

absl::StatusOr<bool> SqlSink::DeleteRun(const Activity& listed) {
  return Write([&](Connection& database) { return UnlistRun(database, listed); });
}

// In short transactions, between which verdicts are stored.
absl::Status SqlSink::FreeDeletedRuns() {
  ABSL_ASSIGN_OR_RETURN(const std::vector<ClientKey> clients, Read(&sql::SelectUnlisted));
  for (const ClientKey client : clients) {
    const auto sweep = [&](Connection& database) { return SweepClient(database, client); };
    for (bool more = true; more; absl::SleepFor(absl::Milliseconds(1))) {
      ABSL_ASSIGN_OR_RETURN(more, Write(sweep));
    }
  }
  return absl::OkStatus();
}

}  // namespace opjudge
