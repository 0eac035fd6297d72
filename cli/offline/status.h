// `opjudge status`.
#pragma once

#include <ostream>

#include "absl/status/statusor.h"
#include "cli/offline/source.h"

namespace opjudge {

absl::StatusOr<v1::GetStatusResponse> AskStatus(const Connection& connection);

// An error if the server does not answer, or cannot store verdicts.
absl::Status ShowStatus(const Source& source, std::ostream& out);

}  // namespace opjudge
