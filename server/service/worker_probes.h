// Questions that a worker of its own answers, since finding out may crash it. `program` is the path
// of `opjudge-worker`, and the errors are for the user.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace opjudge {

// At least one.
absl::StatusOr<int> CountGpus(const std::string& program);

absl::Status CheckPlugin(const std::string& program, const std::string& plugin);

}  // namespace opjudge
