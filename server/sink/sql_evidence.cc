#include "server/sink/sql_evidence.h"

#include <optional>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "server/sink/evidence.h"
#include "server/sink/sql_runs.h"
#include "server/sink/sql_verdicts.h"

namespace opjudge::sql {
namespace {

// `verdict` is the stored one.
absl::StatusOr<int64_t> SelectEvidence(Connection& database, Sink::ClientKey client,
                                       std::string_view id, const v1::Verdict& verdict,
                                       v1::Evidence& evidence) {
  std::optional<int64_t> key;
  ABSL_RETURN_IF_ERROR(database.Query(
      "SELECT key, description FROM evidence WHERE client = ?1 AND sequence = ?2",
      [&](const Row& row) {
        key = row.Integer(0);
        return evidence.ParseFromString(row.Text(1)) ? absl::OkStatus() : database.Damaged();
      },
      client, static_cast<int64_t>(verdict.origin().sequence())));
  if (key) return *key;
  std::string other;
  ABSL_RETURN_IF_ERROR(database.Query(
      "SELECT id, sequence FROM evidence JOIN client ON client.key = evidence.client "
      "WHERE run = (SELECT run FROM client WHERE key = ?1) AND (?2 OR finding = ?3) "
      "ORDER BY step, sequence LIMIT 1",
      [&](const Row& row) {
        other = absl::StrCat(row.Text(0), "-", row.Integer(1));
        return absl::OkStatus();
      },
      client, verdict.status() != v1::STATUS_FAIL, FindingOf(verdict)));
  return NoEvidence(id, verdict, other);
}

}  // namespace

absl::StatusOr<Sink::EvidenceStock> CountEvidence(Connection& database, Sink::ClientKey client,
                                                  const v1::Verdict& verdict) {
  Sink::EvidenceStock stock;
  ABSL_RETURN_IF_ERROR(database.Query(
      "SELECT CAST(sum(evidence.bytes) AS BIGINT), count(*) FILTER (WHERE finding = ?2), "
      "count(*) FILTER (WHERE finding = ?2 AND (step, sequence) <= (?3, ?4)), "
      "count(*) FILTER (WHERE evidence.client = ?1 AND sequence = ?4) "
      "FROM evidence JOIN client ON client.key = evidence.client "
      "WHERE run = (SELECT run FROM client WHERE key = ?1)",
      [&](const Row& row) {
        stock = {static_cast<uint64_t>(row.Integer(0)), row.Integer(1), row.Integer(2),
                 row.Integer(3) > 0};
        return absl::OkStatus();
      },
      client, FindingOf(verdict), static_cast<int64_t>(verdict.origin().step()),
      static_cast<int64_t>(verdict.origin().sequence())));
  return stock;
}

absl::Status InsertEvidence(Connection& database, Sink::ClientKey client,
                            const v1::Verdict& verdict, const Sink::Exhibit& exhibit,
                            uint64_t max_run_bytes) {
  absl::Status no_room = absl::OutOfRangeError("the run has no room for more evidence");
  ABSL_ASSIGN_OR_RETURN(Sink::EvidenceStock stock, CountEvidence(database, client, verdict));
  if (stock.has_call) return absl::OkStatus();
  const std::string description = exhibit.evidence.SerializeAsString();
  const uint64_t bytes = description.size() + exhibit.data.size();
  if (stock.run_bytes + bytes > max_run_bytes) return no_room;
  ABSL_ASSIGN_OR_RETURN(
      const std::optional<int64_t> key,
      database.Number("INSERT INTO evidence (client, sequence, step, finding, bytes, description) "
                      "VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO NOTHING RETURNING key",
                      client, static_cast<int64_t>(verdict.origin().sequence()),
                      static_cast<int64_t>(verdict.origin().step()), FindingOf(verdict),
                      static_cast<int64_t>(bytes), Bytes{description}));
  // Another replica was quicker.
  if (!key) return absl::OkStatus();
  for (size_t start = 0; start < exhibit.data.size(); start += kEvidencePieceBytes) {
    ABSL_RETURN_IF_ERROR(database.Execute("INSERT INTO evidence_piece VALUES (?1, ?2, ?3)", *key,
                                          static_cast<int64_t>(start / kEvidencePieceBytes),
                                          Bytes{exhibit.data.substr(start, kEvidencePieceBytes)}));
  }
  // With the run locked, the count includes what other replicas have kept meanwhile.
  ABSL_RETURN_IF_ERROR(MarkUpdated(database, client));
  ABSL_ASSIGN_OR_RETURN(stock, CountEvidence(database, client, verdict));
  return stock.run_bytes > max_run_bytes ? no_room : absl::OkStatus();
}

absl::StatusOr<int64_t> FindEvidence(Connection& database, const Viewer& viewer,
                                     std::string_view id, v1::Evidence& evidence) {
  ABSL_ASSIGN_OR_RETURN(const CallKey call, CallKey::Parse(id));
  ABSL_ASSIGN_OR_RETURN(
      const std::optional<Sink::ClientKey> client,
      database.Number("SELECT client.key FROM client JOIN run ON run.key = client.run "
                      "WHERE id = ?1 AND (?2 OR owner = ?3) ORDER BY owner = ?3 DESC LIMIT 1",
                      call.client, viewer.sees_all, viewer.name));
  if (!client) return NoSuchCall(id);
  v1::Verdict verdict;
  ABSL_ASSIGN_OR_RETURN(const size_t count,
                        SelectVerdicts(database, *client, call.sequence, {&verdict, 1}));
  if (count == 0 || std::cmp_not_equal(verdict.origin().sequence(), call.sequence)) {
    return NoSuchCall(id);
  }
  return SelectEvidence(database, *client, id, verdict, evidence);
}

absl::StatusOr<std::string> SelectPiece(Connection& database, int64_t evidence, int64_t position) {
  std::string piece;
  ABSL_RETURN_IF_ERROR(database.Query(
      "SELECT data FROM evidence_piece WHERE evidence = ?1 AND position = ?2",
      [&](const Row& row) {
        piece = row.Text(0);
        return absl::OkStatus();
      },
      evidence, position));
  return piece;
}

absl::StatusOr<bool> SweepEvidence(Connection& database, Sink::ClientKey client) {
  ABSL_RETURN_IF_ERROR(database.Execute(
      "DELETE FROM evidence_piece WHERE (evidence, position) IN (SELECT evidence.key, position "
      "FROM evidence_piece JOIN evidence ON evidence.key = evidence_piece.evidence "
      "WHERE client = ?1 LIMIT 16)",
      client));
  if (database.changed()) return true;
  ABSL_RETURN_IF_ERROR(database.Execute("DELETE FROM evidence WHERE client = ?1", client));
  return false;
}

}  // namespace opjudge::sql
