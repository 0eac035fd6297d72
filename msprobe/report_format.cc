#include "msprobe/report_format.h"

#include <cstdint>
#include <filesystem>
#include <ostream>
#include <utility>

#include "absl/status/status_macros.h"
#include "cli/messages.h"
#include "common/text.h"
#include "msprobe/csv/rank_tables.h"

namespace opjudge::msprobe {
namespace {

absl::Status WriteRunTables(Archive& archive, const Run& run, const ReportOptions& options,
                            std::ostream& out) {
  RankTables tables(options.out, run.started);
  uint64_t verdicts = 0;
  bool complete = true;
  ABSL_RETURN_IF_ERROR(archive.ReadRun(
      run,
      [&](const Client&, const v1::Verdict& verdict) {
        ++verdicts;
        return tables.Append(verdict);
      },
      [&](const Client&, const v1::Account* account) {
        const uint64_t judged = std::exchange(verdicts, 0);
        if (account == nullptr || judged < account->captured()) complete = false;
        return absl::OkStatus();
      }));
  ABSL_RETURN_IF_ERROR(tables.Flush());
  for (const std::filesystem::path& path : tables.paths()) out << Printable(path.native()) << '\n';
  if (tables.paths().empty()) Say("the run has no verdicts, so there are no files");
  if (!complete) Say("the run is incomplete, which these files cannot show; see its text report");
  return absl::OkStatus();
}

}  // namespace

const ReportFormat kReportFormat = {
    .name = "msprobe", .write = WriteRunTables, .fills_folder = true};

}  // namespace opjudge::msprobe
