#include "server/sink/evidence.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace opjudge {

absl::StatusOr<CallKey> CallKey::Parse(std::string_view id) {
  const size_t dash = id.find('-');
  int64_t sequence = 0;
  if (dash == id.npos || !absl::SimpleAtoi(id.substr(dash + 1), &sequence)) return NoSuchCall(id);
  return CallKey{id.substr(0, dash), sequence};
}

std::string FindingOf(const v1::Verdict& verdict) {
  const int dtype = verdict.outputs().empty() ? 0 : verdict.outputs(0).dtype();
  return absl::StrCat(dtype, " ", static_cast<int>(verdict.cause()), " ", verdict.origin().op());
}

absl::Status NoSuchCall(std::string_view id) {
  return absl::NotFoundError(absl::StrCat("the database has no call '", id,
                                          "'; give a verdict's id, as `opjudge report` shows it"));
}

absl::Status NoEvidence(std::string_view id, const v1::Verdict& verdict, std::string_view other) {
  if (verdict.status() != v1::STATUS_FAIL) {
    return absl::NotFoundError(
        absl::StrCat("call ", id, " did not fail, so its tensors were not kept; ",
                     other.empty() ? "`opjudge report` shows the calls that did"
                                   : absl::StrCat("those of ", other, ", which failed, were")));
  }
  if (!other.empty()) {
    return absl::NotFoundError(absl::StrCat("the tensors of call ", id, " were not kept; use ",
                                            other, ", which fails in the same way"));
  }
  return absl::NotFoundError(
      "no call of this finding has a reproducer; if its operator is random, no script can show "
      "this fault, and otherwise raise --max-evidence or narrow the run with --ops");
}

}  // namespace opjudge
