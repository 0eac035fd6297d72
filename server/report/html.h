#pragma once

#include <filesystem>
#include <ostream>

#include "absl/status/status.h"
#include "server/sink/archive.h"

namespace opjudge {

// One page that needs no network, whose size does not grow with the run. `assets` is the installed
// folder with the files of page/ and Plotly.
absl::Status WriteHtmlReport(Archive& archive, const Run& run, const std::filesystem::path& assets,
                             std::ostream& out);

}  // namespace opjudge
