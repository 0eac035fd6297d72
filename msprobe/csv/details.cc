#include "msprobe/csv/details.h"

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "cli/messages.h"
#include "common/text.h"
#include "msprobe/csv/columns.h"
#include "msprobe/csv/csv_file.h"
#include "msprobe/csv/csv_reader.h"

namespace opjudge::msprobe {
namespace {

enum Column : std::uint8_t { kName, kDtype, kShape, kStatus, kMessage, kFirstMetric };

absl::Status Misfit(std::string_view column, std::string_view cell, std::string_view problem) {
  return absl::InvalidArgumentError(absl::StrCat("'", Shorten(cell, 80), "' in the column ", column,
                                                 " ", problem, "; use the file as it was written"));
}

absl::Status ParseName(std::string_view cell, DetailsRow& row) {
  row.name = WithoutFormulaGuard(cell);
  row.call_size = row.name.rfind(".backward.output.");
  row.backward = row.call_size != std::string::npos;
  if (!row.backward) row.call_size = row.name.rfind(".forward.output.");
  if (row.call_size != std::string::npos) return absl::OkStatus();
  return Misfit("API Name", cell, "is not a name such as Torch.mul.0.forward.output.0");
}

absl::StatusOr<const DtypeInfo*> ParseDtype(std::string_view cell) {
  const std::string lower = absl::AsciiStrToLower(cell);
  if (lower.starts_with("<class")) return FindDtype("int64");
  if (lower.empty() || lower.starts_with("torch"))
    return FindDtype(absl::StripPrefix(lower, "torch."));
  return Misfit("DEVICE Dtype", cell, "is not a dtype such as torch.float32");
}

// A spreadsheet may have taken "(8,)" for -8.
absl::StatusOr<int64_t> CountElements(std::string_view shape) {
  int64_t elements = 1;
  for (const std::string_view part :
       absl::StrSplit(shape, absl::ByAnyChar("(), -"), absl::SkipEmpty())) {
    int64_t size = 0;
    if (!absl::SimpleAtoi(part, &size) || __builtin_mul_overflow(elements, size, &elements)) {
      return Misfit("Shape", shape, "is not a shape such as (2, 8)");
    }
  }
  return elements;
}

absl::StatusOr<v1::Status> ParseStatus(std::string_view cell) {
  if (const std::optional<v1::Status> status = StatusOfWord(cell)) return *status;
  return Misfit("Status", cell, "is none of pass, warning, error and SKIP");
}

absl::StatusOr<double> ParseNumber(const MetricColumn& column, std::string_view cell,
                                   char delimiter) {
  double value = 0;
  if (!absl::SimpleAtod(cell, &value)) {
    std::string dotted(cell);
    std::ranges::replace(dotted, ',', '.');
    if (!absl::SimpleAtod(dotted, &value)) return Misfit(column.title, cell, "is not a number");
    if (delimiter != ';' && cell.size() - cell.find(',') == 4 && cell.front() != '0') {
      return Misfit(column.title, cell, "has a comma that may mark decimals or thousands");
    }
  }
  const double most = column.is_rate ? 1 : std::numeric_limits<double>::infinity();
  if (value > most || (value < 0 && column.metric != v1::METRIC_COSINE)) {
    return Misfit(column.title, cell, "is out of range, as if a spreadsheet had misread its point");
  }
  return value;
}

absl::Status ParseRow(const CsvRow& csv, DetailsRow& row) {
  ABSL_RETURN_IF_ERROR(ParseName(csv.cells[kName], row));
  ABSL_ASSIGN_OR_RETURN(row.dtype, ParseDtype(csv.cells[kDtype]));
  ABSL_ASSIGN_OR_RETURN(row.elements, CountElements(csv.cells[kShape]));
  ABSL_ASSIGN_OR_RETURN(row.status, ParseStatus(csv.cells[kStatus]));
  if (row.status != v1::STATUS_PASS)
    row.message = OneLine(WithoutFormulaGuard(csv.cells[kMessage]));
  for (size_t i = 0; i < kMetricColumns.size(); ++i) {
    const MetricColumn& column = kMetricColumns[i];
    const std::string& cell = csv.cells[kFirstMetric + i];
    if (cell.empty()) continue;
    ABSL_ASSIGN_OR_RETURN(row.values[column.metric], ParseNumber(column, cell, csv.delimiter));
    row.filled.set(column.metric);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::deque<DetailsRow>> ReadDetails(const std::filesystem::path& path) {
  std::vector<std::string_view> columns = {"API Name", "DEVICE Dtype", "Shape", "Status",
                                           "Message"};
  for (const MetricColumn& column : kMetricColumns) columns.push_back(column.title);
  std::deque<DetailsRow> rows;
  ABSL_RETURN_IF_ERROR(ReadCsv(
      path, columns, [&](const CsvRow& csv) { return ParseRow(csv, rows.emplace_back()); }));
  return rows;
}

}  // namespace opjudge::msprobe
