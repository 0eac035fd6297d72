#include "server/report/junit.h"

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/text.h"
#include "pugixml.hpp"
#include "server/report/breakdown.h"
#include "server/report/summarize.h"

namespace opjudge {
namespace {

// XML has no way to write these two characters, nor the control characters that Printable escapes.
std::string ForXml(std::string_view printable) {
  return absl::StrReplaceAll(printable, {{"\xEF\xBF\xBE", "\\ufffe"}, {"\xEF\xBF\xBF", "\\uffff"}});
}

void Set(pugi::xml_node node, const char* attribute, std::string_view text) {
  node.append_attribute(attribute) = ForXml(Printable(text)).c_str();
}

pugi::xml_node AddCase(pugi::xml_node suite, std::string_view group, std::string_view name) {
  const pugi::xml_node test = suite.append_child("testcase");
  Set(test, "classname", group);
  Set(test, "name", name);
  return test;
}

void AddOperator(pugi::xml_node suite, std::string_view op, const Counts& counts,
                 const std::vector<const FailureGroup*>& findings) {
  pugi::xml_node test = AddCase(suite, "opjudge.operators", op);
  if (counts.failed > 0) {
    const pugi::xml_node failure = test.append_child("failure");
    Set(failure, "message", findings.empty() ? "a call failed" : findings.front()->first.reason);
    std::string details;
    for (const FailureGroup* finding : findings) details += RenderFinding(*finding, "FAIL");
    failure.text() = ForXml(details).c_str();
  } else if (counts.judged() == 0) {
    Set(test.append_child("skipped"), "message", "none of its calls could be judged");
  }
  test.append_child("system-out").text() =
      absl::StrCat(counts.passed, " passed, ", counts.warned, " warned, ", counts.failed,
                   " failed, ", counts.skipped, " skipped")
          .c_str();
}

}  // namespace

absl::Status WriteJunitReport(Archive& archive, const Run& run, std::ostream& out) {
  Breakdown breakdown;
  const auto add = [&](const Client&, const v1::Verdict& verdict) { breakdown.Add(verdict); };
  ABSL_ASSIGN_OR_RETURN(const Summary summary, Summarize(archive, run, add));
  const std::vector<FailureGroup> failures = summary.Failures();
  std::map<std::string_view, std::vector<const FailureGroup*>> findings;
  for (const FailureGroup& finding : failures) findings[finding.first.op].push_back(&finding);

  pugi::xml_document document;
  pugi::xml_node suite = document.append_child("testsuites").append_child("testsuite");
  Set(suite, "name", run.name);
  Set(suite, "timestamp", absl::FormatTime("%Y-%m-%dT%H:%M:%S", run.started, absl::UTCTimeZone()));
  pugi::xml_node whole = AddCase(suite, "opjudge.run", "the check is complete");
  if (!summary.complete())
    Set(whole.append_child("error"), "message", absl::StrJoin(summary.Gaps(), ". "));
  for (const auto& [op, share] : breakdown.operators)
    AddOperator(suite, op, share.counts, findings[op]);

  for (const auto& [attribute, path] :
       {std::pair("tests", "testcase"), std::pair("failures", "*/failure"),
        std::pair("errors", "*/error"), std::pair("skipped", "*/skipped")}) {
    suite.append_attribute(attribute) = suite.select_nodes(path).size();
  }
  document.save(out, "  ");
  return absl::OkStatus();
}

}  // namespace opjudge
