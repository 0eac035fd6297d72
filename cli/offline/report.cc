#include "cli/offline/report.h"

#include <cerrno>
#include <fstream>
#include <system_error>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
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
  const auto write = [&](std::ostream& out, bool colour) {
    return options.format == "json" ? WriteJsonReport(*archive, run, out)
                                    : WriteTextReport(*archive, run, colour, out);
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
