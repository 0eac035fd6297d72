// `opjudge status`.
#pragma once

#include <ostream>

#include "absl/status/status.h"
#include "cli/offline/source.h"

namespace opjudge {

// An error if the server does not answer, or cannot store verdicts.
absl::Status ShowStatus(const Source& source, std::ostream& out);

}  // namespace opjudge
