#include "cli/offline/report.h"

#include <cerrno>
#include <fstream>
#include <optional>
#include <system_error>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "cli/installation.h"
#include "msprobe/csv/run_report.h"
#include "server/report/difference.h"
#include "server/report/html.h"
#include "server/report/junit.h"
#include "server/report/stored_run.h"
#include "server/sink/sqlite_sink.h"

namespace opjudge {
namespace {

absl::Status CannotWrite(const std::string& path, int error) {
  return absl::UnavailableError(absl::StrCat("cannot write ", path, ": ",
                                             std::generic_category().message(error),
                                             "; choose another --out"));
}

}  // namespace

absl::Status Report(const ReportOptions& options, std::ostream& standard_output) {
  ABSL_ASSIGN_OR_RETURN(const auto archive, OpenArchive(options.source));
  ABSL_ASSIGN_OR_RETURN(const Run run, archive->FindRun(options.run));
  std::optional<Difference> difference;
  if (!options.against.empty()) {
    if (options.format != "text" && options.format != "json") {
      return absl::InvalidArgumentError("--against has no such format; use text or json");
    }
    ABSL_ASSIGN_OR_RETURN(const Run other, archive->FindRun(options.against));
    ABSL_ASSIGN_OR_RETURN(difference, Difference::Between(*archive, run, other));
  }
  if (options.format == "msprobe") {
    return msprobe::WriteRunTables(*archive, run, options.out, standard_output);
  }
  const auto write = [&](std::ostream& out, bool colour) {
    if (difference) {
      options.format == "json" ? difference->WriteJson(out) : difference->WriteText(out);
      return absl::OkStatus();
    }
    if (options.format == "json") return WriteJsonReport(*archive, run, out);
    if (options.format == "html") return WriteHtmlReport(*archive, run, AssetFolder(), out);
    if (options.format == "junit") return WriteJunitReport(*archive, run, out);
    return WriteTextReport(*archive, run, colour, out);
  };
  if (options.out.empty()) return write(standard_output, options.colour);

  if (IsPartOfDatabase(options.out, options.source.database)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "writing to ", options.out, " would destroy the database; choose another --out"));
  }
  std::ofstream file(options.out);
  if (!file) return CannotWrite(options.out, errno);
  ABSL_RETURN_IF_ERROR(write(file, false));
  file.close();
  return file ? absl::OkStatus() : CannotWrite(options.out, errno);
}

}  // namespace opjudge
