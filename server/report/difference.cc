#include "server/report/difference.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "rapidjson/stringbuffer.h"
#include "server/report/outputs.h"
#include "server/report/run_digest.h"
#include "server/report/summary_json.h"
#include "server/report/text.h"

namespace opjudge {
namespace {

bool Has(const std::vector<FailureGroup>& findings, const FailureGroup& finding) {
  return std::ranges::any_of(findings, [&](const FailureGroup& other) {
    return other.first.op == finding.first.op && other.dtype == finding.dtype &&
           other.cause == finding.cause;
  });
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
  absl::flat_hash_set<std::pair<std::string_view, v1::Dtype>> unjudged;
  for (const FailureGroup& finding : earlier) unjudged.emplace(finding.first.op, finding.dtype);
  const auto note_judged = [&](const Client&, const v1::Verdict& verdict) {
    if (verdict.status() != v1::STATUS_SKIP)
      unjudged.erase({verdict.origin().op(), FirstOutput(verdict).dtype()});
  };
  ABSL_ASSIGN_OR_RETURN(const Summary after, Summarize(archive, run, note_judged));
  const std::vector<FailureGroup> later = after.Failures();

  Difference difference{run, other};
  for (const FailureGroup& finding : later) {
    (Has(earlier, finding) ? difference.still : difference.fresh).push_back(finding);
  }
  for (const FailureGroup& finding : earlier) {
    if (Has(later, finding)) continue;
    const bool judged = !unjudged.contains({finding.first.op, finding.dtype});
    (judged ? difference.gone : difference.untested).push_back(finding);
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
