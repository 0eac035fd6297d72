#include "msprobe/csv/tables.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "common/dtype.h"
#include "msprobe/csv/columns.h"
#include "msprobe/csv/csv_reader.h"
#include "server/standards/criterion.h"
#include "server/standards/rules.h"

namespace opjudge::msprobe {
namespace {

constexpr std::string_view kResultHeader =
    "API name,Forward Test Success,Backward Test Success,Message";

std::string DetailsHeader() {
  std::string header = "API Name,Bench Dtype,DEVICE Dtype,Shape,";
  for (const MetricColumn& column : kMetricColumns) absl::StrAppend(&header, column.title, ",");
  return header + "Status,Message";
}

// The dtype that the server raises this one to.
std::string_view BenchDtype(const DtypeInfo& dtype) {
  if (!dtype.is_inexact()) return dtype.name;
  if (dtype.kind == DtypeKind::kComplex) return IsWide(dtype) ? "complex128" : "complex64";
  return IsWide(dtype) ? "float64" : "float32";
}

std::optional<double> Find(const v1::Output& output, v1::Metric metric) {
  const auto place = std::ranges::find(output.metrics(), metric) - output.metrics().begin();
  if (place >= std::min(output.metrics_size(), output.values_size())) return std::nullopt;
  return output.values(static_cast<int>(place));
}

// Nothing for a cell that stays blank.
std::optional<double> Cell(const v1::Output& output, const DtypeInfo& dtype, bool has_threshold,
                           v1::Metric metric) {
  if (!dtype.is_inexact() && metric != v1::METRIC_ERROR_RATE && metric != v1::METRIC_MAX_ABS_ERR) {
    return std::nullopt;
  }
  // msprobe's own comparison applies the absolute threshold to any row that has these.
  if (!has_threshold && (metric == v1::METRIC_REL_ERR_RATE || metric == v1::METRIC_ABS_ERR_RATE)) {
    return std::nullopt;
  }
  const std::optional<double> value = Find(output, metric);
  // Finite values have no cosine if they are zeros, or only one.
  const bool undefined = metric == v1::METRIC_COSINE && value && std::isnan(*value) &&
                         std::isfinite(Find(output, v1::METRIC_MAX_ABS_ERR).value_or(0));
  return undefined ? std::nullopt : value;
}

void WriteOutput(std::string_view name, const OutputResult& row, CsvFile& file) {
  file.Text(name);
  const v1::Output& output = row.output;
  if (const DtypeInfo* dtype = FindDtype(output.dtype())) {
    file.Text(absl::StrCat("torch.", BenchDtype(*dtype)));
    file.Text(absl::StrCat("torch.", dtype->name));
    file.Text(absl::StrCat("(", absl::StrJoin(output.shape(), ", "),
                           output.shape_size() == 1 ? ",)" : ")"));
    const std::string_view api = ApiName(name);
    const bool has_threshold = HasAbsoluteThreshold(api) || IsAccumulative(api);
    for (const MetricColumn& column : kMetricColumns) {
      const std::optional<double> value = Cell(output, *dtype, has_threshold, column.metric);
      value ? file.Number(*value) : file.Blank();
    }
  } else {
    file.Blank(3 + kMetricColumns.size());
  }
  file.Text(StatusWord(row.status));
  file.Text(row.message);
  file.EndRow();
}

absl::StatusOr<ApiResult> ParseResult(const CsvRow& row) {
  const std::optional<v1::Status> forward = StatusOfWord(row.cells[1]);
  const std::optional<v1::Status> backward =
      row.cells[2].empty() ? std::optional(v1::STATUS_UNSPECIFIED) : StatusOfWord(row.cells[2]);
  if (!forward || !backward) {
    return absl::InvalidArgumentError(
        "a status is none of pass, warning, error and SKIP; delete the API's rows from both files");
  }
  return ApiResult{.name = std::string(WithoutFormulaGuard(row.cells[0])),
                   .forward = *forward,
                   .backward = *backward,
                   .message = row.cells[3]};
}

}  // namespace

absl::StatusOr<Tables> Tables::Create(const std::filesystem::path& folder, absl::Time started,
                                      std::optional<uint32_t> rank) {
  ABSL_ASSIGN_OR_RETURN(
      FilePair files,
      FilePair::Create(folder, {"accuracy_checking", kResultHeader, DetailsHeader()}, started,
                       rank ? absl::StrCat("_rank", *rank) : ""));
  return Tables(std::move(files));
}

absl::StatusOr<Tables> Tables::Resume(const std::filesystem::path& result_file,
                                      absl::FunctionRef<absl::Status(const ApiResult&)> visit) {
  const std::string name = result_file.filename();
  std::string_view ending = name;
  if (!absl::ConsumePrefix(&ending, "accuracy_checking_result_")) {
    return absl::InvalidArgumentError(absl::StrCat(
        "cannot resume from ", result_file.native(),
        "; name a file accuracy_checking_result_TIME.csv, with its details beside it"));
  }
  const std::filesystem::path details_file =
      result_file.parent_path() / absl::StrCat("accuracy_checking_details_", ending);

  constexpr auto kResultColumns = std::to_array<std::string_view>(
      {"API name", "Forward Test Success", "Backward Test Success", "Message"});
  ABSL_RETURN_IF_ERROR(ReadCsv(result_file, kResultColumns, [&](const CsvRow& row) {
    const absl::StatusOr<ApiResult> api = ParseResult(row);
    return api.ok() ? visit(*api) : api.status();
  }));
  // Reading up to the status finds a row that was cut short.
  ABSL_RETURN_IF_ERROR(ReadCsv(details_file,
                               std::to_array<std::string_view>({"API Name", "Status"}),
                               [](const CsvRow&) { return absl::OkStatus(); }));
  ABSL_ASSIGN_OR_RETURN(CsvFile result, CsvFile::OpenToAppend(result_file, kResultHeader));
  ABSL_ASSIGN_OR_RETURN(CsvFile details, CsvFile::OpenToAppend(details_file, DetailsHeader()));
  return Tables({std::move(result), std::move(details)});
}

absl::Status Tables::Append(const ApiResult& api) {
  const auto write = [&](std::string_view direction, const std::vector<OutputResult>& rows) {
    for (size_t i = 0; i < rows.size(); ++i) {
      WriteOutput(absl::StrCat(api.name, ".", direction, ".output.", i), rows[i], files_.details);
    }
  };
  if (api.forward_outputs.empty() && api.backward_outputs.empty()) {
    write("forward", {{.status = api.forward, .message = api.message}});
  }
  write("forward", api.forward_outputs);
  write("backward", api.backward_outputs);

  CsvFile& result = files_.result;
  result.Text(api.name);
  result.Text(StatusWord(api.forward));
  result.Text(StatusWord(api.backward));
  if (!api.message.empty()) result.Text(api.message);
  result.EndRow();
  return files_.FlushIfFull();
}

absl::Status Tables::Flush() { return files_.Flush(); }

}  // namespace opjudge::msprobe
