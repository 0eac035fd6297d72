#pragma once

#include <ostream>

#include "absl/status/status.h"
#include "server/sink/archive.h"

namespace opjudge {

// One test case for each operator, and one for whether the check is complete.
absl::Status WriteJunitReport(Archive& archive, const Run& run, std::ostream& out);

}  // namespace opjudge
