#include "server/report/html.h"

#include <algorithm>
#include <cstddef>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "server/report/breakdown.h"
#include "server/report/json.h"
#include "server/report/summarize.h"
#include "server/report/summary_json.h"

namespace opjudge {
namespace {

// Of the calls that did not pass, the page lists this many for each operator and cause.
constexpr size_t kListedOfAKind = 50;
constexpr size_t kMaxListedBytes = size_t{4} << 20;
constexpr size_t kMaxMaps = 50;

class ListedCalls {
 public:
  void Add(const Client& client, const v1::Verdict& verdict) {
    if (verdict.status() == v1::STATUS_PASS || bytes_ > kMaxListedBytes) return;
    if (counts_[{verdict.origin().op(), verdict.cause()}]++ >= kListedOfAKind) return;
    AppendJsonLine(client.id, verdict, lines_.emplace_back());
    bytes_ += lines_.back().size();
  }

  const std::vector<std::string>& lines() const { return lines_; }

 private:
  std::map<std::pair<std::string, v1::Cause>, size_t> counts_;
  std::vector<std::string> lines_;
  size_t bytes_ = 0;
};

void WriteShares(const char* key, const auto& shares, ReportWriter& json) {
  json.Array(key, shares, [&](const auto& entry) {
    const auto& [name, share] = entry;
    json.StartObject();
    json.Field("name", name);
    json.Field("pass", share.counts.passed);
    json.Field("warn", share.counts.warned);
    json.Field("fail", share.counts.failed);
    json.Field("skip", share.counts.skipped);
    json.Key("ratio");
    json.Number(share.largest_ratio);
    json.EndObject();
  });
}

// One for each of the first failures.
void WriteErrorMaps(std::vector<FailureGroup> failures, ReportWriter& json) {
  failures.resize(std::min(failures.size(), kMaxMaps));
  json.Array("maps", failures, [&](const FailureGroup& group) {
    json.StartObject();
    json.Array("shape", group.error_map.shape(), [&](int64_t size) { json.Int64(size); });
    json.Field("columns", group.error_map.columns());
    json.Array("ratios", group.error_map.ratios(), [&](float ratio) { json.Number(ratio); });
    json.EndObject();
  });
}

absl::StatusOr<std::string> Data(Archive& archive, const Run& run) {
  Breakdown breakdown;
  ListedCalls listed;
  const auto add = [&](const Client& client, const v1::Verdict& verdict) {
    breakdown.Add(verdict);
    listed.Add(client, verdict);
  };
  ABSL_ASSIGN_OR_RETURN(const Summary summary, Summarize(archive, run, add));

  rapidjson::StringBuffer buffer;
  ReportWriter json(buffer);
  json.SetIndent(' ', 0);
  json.StartObject();
  WriteRun("run", run, json);
  WriteSummary(summary, json);
  WriteErrorMaps(summary.Failures(), json);
  WriteShares("operators", breakdown.operators, json);
  WriteShares("modules", breakdown.modules, json);
  WriteShares("stretches", breakdown.stretches, json);
  json.Field("stretch_steps", breakdown.stretch_steps);
  json.Array("ratios", breakdown.ratios, [&](uint64_t count) { json.Uint64(count); });
  json.Field("bins_per_decade", Breakdown::kBinsPerDecade);
  json.Key("least_decade");
  json.Int(Breakdown::kLeastDecade);
  json.Field("listed_of_a_kind", kListedOfAKind);
  json.Array("calls", listed.lines(), [&](const std::string& line) {
    json.RawValue(line.data(), line.size() - 1, rapidjson::kObjectType);
  });
  json.EndObject();
  // Only inside a JSON string can there be one, and without it no text can end the script.
  return absl::StrReplaceAll(buffer.GetString(), {{"<", "\\u003c"}});
}

absl::StatusOr<std::string> ReadAsset(const std::filesystem::path& path) {
  std::ostringstream text;
  if (text << std::ifstream(path).rdbuf()) return std::move(text).str();
  return absl::NotFoundError(absl::StrCat("cannot read ", path.native(), "; reinstall opjudge"));
}

}  // namespace

absl::Status WriteHtmlReport(Archive& archive, const Run& run, const std::filesystem::path& assets,
                             std::ostream& out) {
  ABSL_ASSIGN_OR_RETURN(const std::string page, ReadAsset(assets / "page/report.html"));
  ABSL_ASSIGN_OR_RETURN(const std::string style, ReadAsset(assets / "page/report.css"));
  ABSL_ASSIGN_OR_RETURN(const std::string script, ReadAsset(assets / "page/report.js"));
  ABSL_ASSIGN_OR_RETURN(const std::string plotly, ReadAsset(assets / "plotly.min.js"));
  ABSL_ASSIGN_OR_RETURN(const std::string data, Data(archive, run));
  // In one pass, so that nothing in the data is taken for a mark.
  out << absl::StrReplaceAll(
      page,
      {{"{{style}}", style}, {"{{data}}", data}, {"{{plotly}}", plotly}, {"{{script}}", script}});
  return absl::OkStatus();
}

}  // namespace opjudge
