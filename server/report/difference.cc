#include "server/report/difference.h"

#include <array>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "rapidjson/stringbuffer.h"
#include "server/report/outputs.h"
#include "server/report/summarize.h"
#include "server/report/summary_json.h"

namespace opjudge {
namespace {

using Key = std::tuple<std::string_view, v1::Dtype, v1::Cause>;

Key KeyOf(const FailureGroup& finding) { return {finding.first.op, finding.dtype, finding.cause}; }

absl::flat_hash_set<Key> KeysOf(const std::vector<FailureGroup>& findings) {
  absl::flat_hash_set<Key> keys;
  for (const FailureGroup& finding : findings) keys.insert(KeyOf(finding));
  return keys;
}

struct Section {
  const char* key;
  std::string_view label;
  std::string_view total;
  std::vector<FailureGroup> Difference::* findings;
};

constexpr auto kSections = std::to_array<Section>({
    {"new", "NEW ", " new", &Difference::fresh},
    {"still", "STILL", " still there", &Difference::still},
    {"gone", "GONE", " gone", &Difference::gone},
    {"not_checked", "NOT CHECKED", " not checked again", &Difference::untested},
});

}  // namespace

absl::StatusOr<Difference> Difference::Between(Archive& archive, const Run& run, const Run& other) {
  ABSL_ASSIGN_OR_RETURN(const Summary before, Summarize(archive, other));
  const std::vector<FailureGroup> earlier = before.Failures();
  const absl::flat_hash_set<Key> earlier_keys = KeysOf(earlier);
  // The verdicts decide what is gone, as a summary has room for only so many findings.
  absl::flat_hash_set<Key> absent = earlier_keys;
  absl::flat_hash_set<std::pair<std::string_view, v1::Dtype>> unjudged;
  for (const FailureGroup& finding : earlier) unjudged.emplace(finding.first.op, finding.dtype);
  const auto note = [&](const Client&, const v1::Verdict& verdict) {
    const std::string_view op = verdict.origin().op();
    const v1::Dtype dtype = FirstOutput(verdict).dtype();
    if (verdict.status() != v1::STATUS_SKIP) unjudged.erase({op, dtype});
    if (verdict.status() == v1::STATUS_FAIL) absent.erase({op, dtype, verdict.cause()});
  };
  ABSL_ASSIGN_OR_RETURN(const Summary after, Summarize(archive, run, note));
  const std::vector<FailureGroup> later = after.Failures();
  const absl::flat_hash_set<Key> later_keys = KeysOf(later);

  Difference difference{run, other};
  for (const FailureGroup& finding : later) {
    (earlier_keys.contains(KeyOf(finding)) ? difference.still : difference.fresh)
        .push_back(finding);
  }
  for (const FailureGroup& finding : earlier) {
    if (later_keys.contains(KeyOf(finding))) continue;
    if (!absent.contains(KeyOf(finding))) {
      difference.still.push_back(finding);
    } else if (unjudged.contains({finding.first.op, finding.dtype})) {
      difference.untested.push_back(finding);
    } else {
      difference.gone.push_back(finding);
    }
  }
  for (const auto& [name, summary] :
       {std::pair(run.name, &after), std::pair(other.name, &before)}) {
    for (const std::string& gap : summary->Gaps()) {
      difference.gaps.push_back(absl::StrCat(Printable(name), ": ", gap));
    }
  }
  return difference;
}

void Difference::WriteText(std::ostream& out) const {
  std::string totals;
  for (const Section& section : kSections) {
    const std::vector<FailureGroup>& findings = this->*section.findings;
    for (const FailureGroup& finding : findings) out << RenderFinding(finding, section.label);
    absl::StrAppend(&totals, totals.empty() ? "" : ", ", findings.size(), section.total);
  }
  out << "Findings of " << Printable(run.name) << " against " << Printable(other.name) << ": "
      << totals << '\n';
  for (const std::string& gap : gaps) out << "Incomplete: " << gap << '\n';
}

void Difference::WriteJson(std::ostream& out) const {
  rapidjson::StringBuffer buffer;
  ReportWriter json(buffer);
  json.SetIndent(' ', 2);
  json.StartObject();
  WriteRun("run", run, json);
  WriteRun("against", other, json);
  for (const Section& section : kSections)
    WriteFindings(section.key, this->*section.findings, json);
  json.Array("gaps", gaps, [&](const std::string& gap) { json.Text(gap); });
  json.EndObject();
  out << buffer.GetString() << '\n';
}

}  // namespace opjudge
