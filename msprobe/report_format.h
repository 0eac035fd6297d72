#pragma once

#include "cli/offline/report.h"

namespace opjudge::msprobe {

// `opjudge report --format msprobe`: writes a run's tables in one pass, and prints their paths.
extern const ReportFormat kReportFormat;

}  // namespace opjudge::msprobe
