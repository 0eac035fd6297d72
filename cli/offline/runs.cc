#include "cli/offline/runs.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "cli/stored_status.h"
#include "common/text.h"

namespace opjudge {
namespace {

struct Column {
  std::string_view title;
  bool numeric = false;
};

constexpr auto kColumns = std::to_array<Column>({{"RUN"},
                                                 {"STARTED"},
                                                 {"RESULT"},
                                                 {"PASSED", true},
                                                 {"WARNED", true},
                                                 {"FAILED", true},
                                                 {"SKIPPED", true},
                                                 {"OWNER"},
                                                 {"COMMAND"}});
constexpr size_t kMaxCommandBytes = 60;

using Row = std::array<std::string, kColumns.size()>;

std::string Result(const RunTotals& totals) {
  if (const int status = ExitStatusOf(totals); status != 0) {
    return status == kExitCallFailed ? "fail" : "incomplete";
  }
  return totals.warned > 0 ? "warn" : "pass";
}

Row ToRow(const RunTotals& totals) {
  return {Printable(totals.run.name),
          absl::FormatTime("%Y-%m-%d %H:%M:%S", totals.run.started, absl::LocalTimeZone()),
          Result(totals),
          FormatCount(totals.passed),
          FormatCount(totals.warned),
          FormatCount(totals.failed),
          FormatCount(totals.skipped),
          Printable(totals.run.owner),
          Printable(Shorten(totals.run.command, kMaxCommandBytes))};
}

void WriteTable(const std::vector<Row>& rows, std::ostream& out) {
  std::array<size_t, kColumns.size()> widths{};
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const Row& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      if (widths[i] == 0) continue;
      const std::string padding(widths[i] - row[i].size(), ' ');
      line += kColumns[i].numeric ? padding + row[i] : row[i] + padding;
      line += "  ";
    }
    out << absl::StripTrailingAsciiWhitespace(line) << '\n';
  }
}

}  // namespace

absl::Status ListRuns(const Source& source, std::ostream& out) {
  ABSL_ASSIGN_OR_RETURN(const auto archive, OpenArchive(source));
  ABSL_ASSIGN_OR_RETURN(const std::vector<RunTotals> runs, archive->ListRuns());
  std::vector<Row> rows(1);
  std::ranges::transform(kColumns, rows.front().begin(), &Column::title);
  for (const RunTotals& totals : runs) rows.push_back(ToRow(totals));
  if (std::ranges::all_of(runs, [](const RunTotals& totals) { return totals.run.owner.empty(); })) {
    std::ranges::find(rows.front(), "OWNER")->clear();
  }
  WriteTable(rows, out);
  return absl::OkStatus();
}

}  // namespace opjudge
