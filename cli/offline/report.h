// `opjudge report`.
#pragma once

#include <ostream>
#include <string>

#include "absl/status/status.h"
#include "cli/offline/source.h"

namespace opjudge {

struct ReportOptions {
  Source source;
  std::string run;              // if empty, the latest
  std::string against;          // if not empty, the run to compare with
  std::string format = "text";  // or "json", "html", "junit" or "msprobe"
  std::string out;              // if empty, `standard_output`; for "msprobe" a folder
  bool colour = false;          // a file never gets any
};

// OK once the report is written, whatever it says.
absl::Status Report(const ReportOptions& options, std::ostream& standard_output);

}  // namespace opjudge
