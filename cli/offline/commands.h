// The commands that judge nothing: `certs`, `runs`, `report`, `repro` and `status`.
#pragma once

#include <vector>

#include "cli/offline/report.h"

// NOLINTNEXTLINE(readability-identifier-naming): CLI11's header is too slow to include for a name.
namespace CLI {
class App;
}  // namespace CLI

namespace opjudge {

// A command runs while `app` parses, and sets `exit_status`, which must live until then.
// `report` offers `more_formats` after its own.
void AddOfflineCommands(CLI::App& app, int& exit_status,
                        const std::vector<ReportFormat>& more_formats);

}  // namespace opjudge
