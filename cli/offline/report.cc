#include "cli/offline/report.h"

#include <algorithm>
#include <functional>
#include <optional>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "cli/installation.h"
#include "cli/offline/out_file.h"
#include "server/report/html.h"
#include "server/report/junit.h"
#include "server/report/stored_run.h"
#include "server/sink/sqlite_sink.h"

namespace opjudge {
namespace {

absl::Status WriteText(Archive& archive, const Run& run, const ReportOptions& options,
                       std::ostream& out) {
  return WriteTextReport(archive, run, options.colour && options.out.empty(), out);
}

absl::Status WriteJson(Archive& archive, const Run& run, const ReportOptions& /*options*/,
                       std::ostream& out) {
  return WriteJsonReport(archive, run, out);
}

absl::Status WriteHtml(Archive& archive, const Run& run, const ReportOptions& /*options*/,
                       std::ostream& out) {
  return WriteHtmlReport(archive, run, AssetFolder(), out);
}

absl::Status WriteJunit(Archive& archive, const Run& run, const ReportOptions& /*options*/,
                        std::ostream& out) {
  return WriteJunitReport(archive, run, out);
}

}  // namespace

std::vector<ReportFormat> OwnReportFormats() {
  return {
      {"text", WriteText, &Difference::WriteText},
      {"json", WriteJson, &Difference::WriteJson},
      {"html", WriteHtml},
      {"junit", WriteJunit},
  };
}

absl::Status Report(const ReportOptions& options, std::ostream& standard_output,
                    std::span<const ReportFormat> formats) {
  const auto format = std::ranges::find(formats, options.format, &ReportFormat::name);
  if (format == formats.end()) {
    return absl::InvalidArgumentError("there is no such --format; see `opjudge report --help`");
  }
  ABSL_ASSIGN_OR_RETURN(const auto archive, OpenArchive(options.source));
  ABSL_ASSIGN_OR_RETURN(const Run run, archive->FindRun(options.run));
  std::optional<Difference> difference;
  if (!options.against.empty()) {
    if (format->write_difference == nullptr) {
      return absl::InvalidArgumentError("--against has no such format; use text or json");
    }
    ABSL_ASSIGN_OR_RETURN(const Run other, archive->FindRun(options.against));
    ABSL_ASSIGN_OR_RETURN(difference, Difference::Between(*archive, run, other));
  }
  const auto write = [&](std::ostream& out) {
    if (!difference) return format->write(*archive, run, options, out);
    std::invoke(format->write_difference, *difference, out);
    return absl::OkStatus();
  };
  if (options.out.empty() || format->fills_folder) return write(standard_output);

  if (IsPartOfDatabase(options.out, options.source.database)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "writing to ", options.out, " would destroy the database; choose another --out"));
  }
  return WriteOutFile(options.out, write);
}

}  // namespace opjudge
