// What every sink knows of evidence, however it stores it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "proto/opjudge/v1/verdict.pb.h"

namespace opjudge {

// Of one run.
inline constexpr uint64_t kDefaultEvidenceBytes = uint64_t{2} << 30;
// The data is stored, and travels, in pieces of this size.
inline constexpr size_t kEvidencePieceBytes = size_t{1} << 20;

struct CallKey {
  // From a call's id.
  static absl::StatusOr<CallKey> Parse(std::string_view id);

  std::string_view client;
  int64_t sequence;
};

// The same for all failures of one finding.
std::string FindingOf(const v1::Verdict& verdict);

// The one answer for a call that does not exist and for one that may not be seen.
absl::Status NoSuchCall(std::string_view id);

// `other` is the id of a call of that finding whose evidence was kept, or else empty.
absl::Status NoEvidence(std::string_view id, const v1::Verdict& verdict, std::string_view other);

}  // namespace opjudge
