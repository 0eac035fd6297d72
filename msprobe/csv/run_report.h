// `opjudge report --format msprobe`.
#pragma once

#include <filesystem>
#include <ostream>

#include "absl/status/status.h"
#include "server/sink/archive.h"

namespace opjudge::msprobe {

// Writes the run's tables into `folder` in one pass, and their paths to `out`.
absl::Status WriteRunTables(Archive& archive, const Run& run, const std::filesystem::path& folder,
                            std::ostream& out);

}  // namespace opjudge::msprobe
