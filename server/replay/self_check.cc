#include "server/replay/self_check.h"

#include <algorithm>
#include <string>
#include <utility>

#include "common/gravity.h"
#include "server/replay/claims.h"
#include "server/replay/rerun_tests.h"

namespace opjudge {
namespace {

std::vector<Outcome> OutcomesOfReruns(const Invocation& call, const std::byte* memory) {
  const Arena arena = NewArena();
  std::vector<Outcome> outcomes;
  for (const opjudge_v1_Call* rerun : CallsOfReruns(call.wire, arena.get())) {
    const DecodedCall decoded(*rerun, memory, *call.op.schema);
    outcomes.push_back({decoded.results(), decoded.mutated()});
  }
  return outcomes;
}

}  // namespace

std::vector<const opjudge_v1_Call*> CallsOfReruns(const opjudge_v1_Call& call, upb_Arena* arena) {
  std::vector<const opjudge_v1_Call*> calls;
  const opjudge_v1_SelfCheck* check = opjudge_v1_Call_self_check(&call);
  if (check == nullptr) return calls;
  for (const opjudge_v1_Rerun* rerun : Items(opjudge_v1_SelfCheck_reruns, check)) {
    opjudge_v1_Call* copy = CopyOf(call, arena);
    // Nothing writes to a value, so the copy may share them.
    const auto shared = [](const auto* value) { return const_cast<opjudge_v1_Value*>(value); };
    const auto results = Items(opjudge_v1_Rerun_results, rerun);
    std::ranges::transform(results, opjudge_v1_Call_resize_results(copy, results.size(), arena),
                           shared);
    opjudge_v1_Argument** argument = opjudge_v1_Call_mutable_arguments(copy, nullptr);
    for (const opjudge_v1_Value* value : Items(opjudge_v1_Rerun_mutated, rerun)) {
      opjudge_v1_Argument_set_mutated(*argument++, shared(value));
    }
    opjudge_v1_Call_set_observed(copy, false);
    opjudge_v1_Call_clear_self_check(copy);
    calls.push_back(copy);
  }
  return calls;
}

Verdict TryAgainstReruns(const Invocation& call, const std::byte* memory) {
  const opjudge_v1_SelfCheck& check = *opjudge_v1_Call_self_check(&call.wire);
  const std::vector<Outcome> reruns = OutcomesOfReruns(call, memory);
  if (reruns.empty()) {
    return Skip(call.wire, opjudge_v1_CAUSE_NOT_REPLAYABLE,
                "the operator has no reference, and no self-check: " +
                    std::string(View(opjudge_v1_SelfCheck_obstacle(&check))));
  }
  const std::vector<Claim> claims = CollectClaims(call);
  Verdict verdict{opjudge_v1_STATUS_SKIP, opjudge_v1_CAUSE_NOTHING_TO_COMPARE,
                  "the call has no output to compare"};
  int gravest = 0;
  for (const Claim& claim : claims) {
    RerunFinding finding = TestAgainstReruns(call, check, claim, reruns);
    verdict.outputs.push_back({InfoOf(claim.tensor.scalar_type()).dtype, claim.tensor.sizes().vec(),
                               std::move(finding.measurements)});
    if (finding.expectation) verdict.expectations.push_back(*std::move(finding.expectation));
    if (claim.tensor.numel() == 0 || Gravity(finding.status) <= gravest) continue;
    gravest = Gravity(finding.status);
    verdict.status = finding.status;
    if (finding.status == opjudge_v1_STATUS_PASS) {
      verdict.cause = {};
      verdict.reason.clear();
      continue;
    }
    verdict.cause = finding.status == opjudge_v1_STATUS_SKIP ? opjudge_v1_CAUSE_NO_RULE
                                                             : opjudge_v1_CAUSE_SELF_CHECK;
    verdict.reason =
        (claims.size() > 1 ? "in " + Describe(call, claim) + ", " : "") + finding.reason;
  }
  return verdict;
}

std::optional<Outcome> PreciseRerun(const Invocation& call, const std::byte* memory) {
  std::vector<Outcome> reruns = OutcomesOfReruns(call, memory);
  if (reruns.empty()) return std::nullopt;
  const int mode = opjudge_v1_SelfCheck_mode(opjudge_v1_Call_self_check(&call.wire));
  const bool is_precise = mode == opjudge_v1_SELF_CHECK_MODE_IMPROVE_PRECISION ||
                          mode == opjudge_v1_SELF_CHECK_MODE_TO_CPU;
  return is_precise ? std::optional(std::move(reruns.front())) : std::nullopt;
}

}  // namespace opjudge
