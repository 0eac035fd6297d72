// The queries of the SQLite sink on evidence. Each is as in sink.h.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/sink/sink.h"
#include "server/sink/sqlite.h"

namespace opjudge::sqlite {

absl::StatusOr<Sink::EvidenceStock> CountEvidence(Connection& database, Sink::ClientKey client,
                                                  const v1::Verdict& verdict);

// Needs a transaction.
absl::StatusOr<bool> InsertEvidence(Connection& database, Sink::ClientKey client,
                                    const v1::Verdict& verdict, const Sink::Exhibit& exhibit,
                                    uint64_t max_run_bytes);

// Returns the key of its pieces, or why there are none. `verdict` is the stored one.
absl::StatusOr<int64_t> SelectEvidence(Connection& database, Sink::ClientKey client,
                                       std::string_view id, const v1::Verdict& verdict,
                                       v1::Evidence& evidence);

// Empty past the last.
absl::StatusOr<std::string> SelectPiece(Connection& database, int64_t evidence, int64_t position);

// Deletes a few of the client's pieces, or else the rest of its evidence. Returns whether there may
// be more. Needs a transaction.
absl::StatusOr<bool> SweepEvidence(Connection& database, Sink::ClientKey client);

}  // namespace opjudge::sqlite
