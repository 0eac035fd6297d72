#include "server/sink/sqlite_evidence.h"

#include "absl/status/status_macros.h"
#include "server/sink/evidence.h"

namespace opjudge::sqlite {

absl::StatusOr<Sink::EvidenceStock> CountEvidence(Connection& database, Sink::ClientKey client,
                                                  const v1::Verdict& verdict) {
  Sink::EvidenceStock stock;
  ABSL_RETURN_IF_ERROR(database.Query(
      "SELECT sum(bytes), sum(finding = ?2), sum(finding = ?2 AND (step, sequence) <= (?3, ?4)), "
      "sum(client = ?1 AND sequence = ?4) FROM evidence JOIN client ON client.key = client "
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

absl::StatusOr<bool> InsertEvidence(Connection& database, Sink::ClientKey client,
                                    const v1::Verdict& verdict, const Sink::Exhibit& exhibit,
                                    uint64_t max_run_bytes) {
  ABSL_ASSIGN_OR_RETURN(const Sink::EvidenceStock stock, CountEvidence(database, client, verdict));
  if (stock.has_call) return true;
  const std::string description = exhibit.evidence.SerializeAsString();
  const uint64_t bytes = description.size() + exhibit.data.size();
  if (stock.run_bytes + bytes > max_run_bytes) return false;
  ABSL_ASSIGN_OR_RETURN(
      const std::optional<int64_t> key,
      database.Number("INSERT INTO evidence (client, sequence, step, finding, bytes, description) "
                      "SELECT key, ?2, ?3, ?4, ?5, ?6 FROM client "
                      "WHERE key = ?1 AND id NOT GLOB 'deleted-*' RETURNING key",
                      client, static_cast<int64_t>(verdict.origin().sequence()),
                      static_cast<int64_t>(verdict.origin().step()), FindingOf(verdict),
                      static_cast<int64_t>(bytes), Bytes{description}));
  if (!key) return false;
  for (size_t start = 0; start < exhibit.data.size(); start += kEvidencePieceBytes) {
    ABSL_RETURN_IF_ERROR(database.Execute("INSERT INTO evidence_piece VALUES (?, ?, ?)", *key,
                                          static_cast<int64_t>(start / kEvidencePieceBytes),
                                          Bytes{exhibit.data.substr(start, kEvidencePieceBytes)}));
  }
  return true;
}

absl::StatusOr<int64_t> SelectEvidence(Connection& database, Sink::ClientKey client,
                                       std::string_view id, const v1::Verdict& verdict,
                                       v1::Evidence& evidence) {
  std::optional<int64_t> key;
  ABSL_RETURN_IF_ERROR(database.Query(
      "SELECT key, description FROM evidence WHERE client = ? AND sequence = ?",
      [&](const Row& row) {
        key = row.Integer(0);
        return evidence.ParseFromString(row.Text(1)) ? absl::OkStatus()
                                                     : database.Error(SQLITE_CORRUPT);
      },
      client, static_cast<int64_t>(verdict.origin().sequence())));
  if (key) return *key;
  std::string other;
  ABSL_RETURN_IF_ERROR(database.Query(
      "SELECT id || '-' || sequence FROM evidence JOIN client ON client.key = client "
      "WHERE run = (SELECT run FROM client WHERE key = ?) AND (? OR finding = ?) "
      "ORDER BY step, sequence LIMIT 1",
      [&](const Row& row) {
        other = row.Text(0);
        return absl::OkStatus();
      },
      client, verdict.status() != v1::STATUS_FAIL, FindingOf(verdict)));
  return NoEvidence(id, verdict, other);
}

absl::StatusOr<std::string> SelectPiece(Connection& database, int64_t evidence, int64_t position) {
  std::string piece;
  ABSL_RETURN_IF_ERROR(database.Query(
      "SELECT data FROM evidence_piece WHERE evidence = ? AND position = ?",
      [&](const Row& row) {
        piece = row.Text(0);
        return absl::OkStatus();
      },
      evidence, position));
  return piece;
}

absl::StatusOr<bool> SweepEvidence(Connection& database, Sink::ClientKey client) {
  ABSL_RETURN_IF_ERROR(database.Execute(
      "DELETE FROM evidence_piece WHERE rowid IN (SELECT evidence_piece.rowid FROM evidence_piece "
      "JOIN evidence ON key = evidence WHERE client = ? LIMIT 16)",
      client));
  if (database.changed()) return true;
  ABSL_RETURN_IF_ERROR(database.Execute("DELETE FROM evidence WHERE client = ?", client));
  return false;
}

}  // namespace opjudge::sqlite
