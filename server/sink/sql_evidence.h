// The queries on evidence, for SQLite and PostgreSQL alike. Each is as in sink.h.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/sink/sink.h"
#include "server/sink/sql.h"

namespace opjudge::sql {

absl::StatusOr<Sink::EvidenceStock> CountEvidence(Connection& database, Sink::ClientKey client,
                                                  const v1::Verdict& verdict);

// Needs a transaction, to be undone on an error: OutOfRange if the run has no room for it.
absl::Status InsertEvidence(Connection& database, Sink::ClientKey client,
                            const v1::Verdict& verdict, const Sink::Exhibit& exhibit,
                            uint64_t max_run_bytes);

// Returns the key of its pieces, or why there are none.
absl::StatusOr<int64_t> FindEvidence(Connection& database, const Viewer& viewer,
                                     std::string_view id, v1::Evidence& evidence);

// Empty past the last.
absl::StatusOr<std::string> SelectPiece(Connection& database, int64_t evidence, int64_t position);

// Deletes a few of the client's pieces, or else the rest of its evidence. Returns whether there may
// be more. Needs a transaction.
absl::StatusOr<bool> SweepEvidence(Connection& database, Sink::ClientKey client);

}  // namespace opjudge::sql
