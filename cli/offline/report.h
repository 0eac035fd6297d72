// `opjudge report`.
#pragma once

#include <ostream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "cli/offline/source.h"
#include "server/report/difference.h"
#include "server/sink/archive.h"

namespace opjudge {

struct ReportOptions {
  Source source;
  std::string run;              // if empty, the latest
  std::string against;          // if not empty, the run to compare with
  std::string format = "text";  // the name of a ReportFormat
  std::string out;              // if empty, `standard_output`
  bool colour = false;          // a file never gets any
};

struct ReportFormat {
  std::string_view name;
  absl::Status (*write)(Archive& archive, const Run& run, const ReportOptions& options,
                        std::ostream& out);
  // Null if it cannot compare two runs.
  void (Difference::*write_difference)(std::ostream& out) const = nullptr;
  // Whether `write` makes files in the folder `options.out`, and gets the standard output.
  bool fills_folder = false;
};

// Text, JSON, HTML and JUnit.
std::vector<ReportFormat> OwnReportFormats();

// OK once the report is written, whatever it says.
absl::Status Report(const ReportOptions& options, std::ostream& standard_output,
                    std::span<const ReportFormat> formats = OwnReportFormats());

}  // namespace opjudge
