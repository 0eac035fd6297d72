#include "msprobe/csv/rank_tables.h"

#include <string_view>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "server/report/names.h"

namespace opjudge::msprobe {
namespace {

// "Aten.add" for "aten::add.Tensor".
std::string RowPrefix(std::string_view op) {
  auto [space, name] =
      std::pair<std::string_view, std::string_view>(absl::StrSplit(op, absl::MaxSplits("::", 1)));
  if (name.empty()) name = std::exchange(space, "aten");
  if (space == "aten") space = "Aten";
  if (space == "npu") space = "NPU";
  return absl::StrCat(space, ".", name.substr(0, name.find('.')));
}

// A row's name alone would not lead to the call.
std::string Whereabouts(const v1::Origin& origin) {
  std::string text = absl::StrCat(" (step ", origin.step());
  for (const std::string_view part : {EnumName(origin.phase()), std::string_view(origin.module()),
                                      std::string_view(origin.source())}) {
    if (!part.empty()) absl::StrAppend(&text, ", ", part);
  }
  return text + ")";
}

}  // namespace

std::string CausePrefix(const v1::Verdict& verdict) {
  return verdict.status() == v1::STATUS_FAIL ? absl::StrCat(EnumName(verdict.cause()), ": ") : "";
}

std::vector<OutputResult> OutputResults(const v1::Verdict& verdict) {
  const std::string message = absl::StrCat(CausePrefix(verdict), verdict.reason());
  std::vector<OutputResult> rows;
  for (const v1::Output& output : verdict.outputs())
    rows.push_back({output, verdict.status(), message});
  if (rows.empty()) rows.push_back({.status = verdict.status(), .message = message});
  return rows;
}

RankTables::RankTables(std::filesystem::path folder, absl::Time started, bool names_ranks)
    : folder_(std::move(folder)), started_(started), names_ranks_(names_ranks) {}

absl::Status RankTables::Append(const v1::Verdict& verdict) {
  const v1::Origin& origin = verdict.origin();
  auto found = ranks_.find(origin.rank());
  if (found == ranks_.end()) {
    const auto named = names_ranks_ ? std::optional(origin.rank()) : std::nullopt;
    ABSL_ASSIGN_OR_RETURN(Tables tables, Tables::Create(folder_, started_, named));
    found = ranks_.emplace(origin.rank(), Rank{.tables = std::move(tables)}).first;
  }
  Rank& rank = found->second;
  const std::string prefix = RowPrefix(origin.op());
  ApiResult api{
      .name = absl::StrCat(prefix, ".", rank.calls[prefix]++),
      .forward = verdict.status(),
      .forward_outputs = OutputResults(verdict),
  };
  if (verdict.status() == v1::STATUS_SKIP) api.message = verdict.reason();
  if (verdict.status() != v1::STATUS_PASS) {
    for (OutputResult& row : api.forward_outputs) row.message += Whereabouts(origin);
  }
  return rank.tables.Append(api);
}

absl::Status RankTables::Flush() {
  absl::Status status;
  for (auto& [number, rank] : ranks_) status.Update(rank.tables.Flush());
  return status;
}

std::vector<std::filesystem::path> RankTables::paths() const {
  std::vector<std::filesystem::path> paths;
  for (const auto& [number, rank] : ranks_) {
    paths.insert(paths.end(), {rank.tables.result_path(), rank.tables.details_path()});
  }
  return paths;
}

}  // namespace opjudge::msprobe
