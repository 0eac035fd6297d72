#include "server/replay/self_check.h"

#include <algorithm>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "common/gravity.h"
#include "common/upb.h"
#include "server/replay/claims.h"
#include "server/replay/rerun_tests.h"

namespace opjudge {
namespace {

int ModeOf(const Invocation& call) {
  const opjudge_v1_SelfCheck* check = opjudge_v1_Call_self_check(&call.wire);
  return check == nullptr ? opjudge_v1_SELF_CHECK_MODE_UNSPECIFIED
                          : opjudge_v1_SelfCheck_mode(check);
}

// The call must have a self-check.
std::span<const opjudge_v1_Rerun* const> RerunsOf(const Invocation& call) {
  return Items(opjudge_v1_SelfCheck_reruns, opjudge_v1_Call_self_check(&call.wire));
}

// A copy of the call, with the rerun's outputs in place of its own.
const opjudge_v1_Call& AsCall(const Invocation& call, const opjudge_v1_Rerun* rerun,
                              upb_Arena* arena) {
  opjudge_v1_Call* copy = CopyOf(call.wire, arena);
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
  return *copy;
}

Outcome OutcomeOf(const Invocation& call, const opjudge_v1_Rerun* rerun, const std::byte* memory) {
  const Arena arena = NewArena();
  const DecodedCall decoded(AsCall(call, rerun, arena.get()), memory, *call.op.schema);
  return {decoded.results(), decoded.mutated()};
}

// Not every dtype of one byte has a kernel that compares.
bool IsKnownEqual(const Claim& a, const Claim& b) {
  return a.tensor.dtype() == b.tensor.dtype() && a.tensor.element_size() > 1 &&
         a.tensor.equal(b.tensor);
}

}  // namespace

Verdict TryAgainstReruns(const Invocation& call, const std::byte* memory) {
  const opjudge_v1_SelfCheck& check = *opjudge_v1_Call_self_check(&call.wire);
  std::vector<Outcome> reruns;
  for (const opjudge_v1_Rerun* rerun : RerunsOf(call)) {
    reruns.push_back(OutcomeOf(call, rerun, memory));
  }
  if (reruns.empty()) {
    return {opjudge_v1_STATUS_SKIP, opjudge_v1_CAUSE_NOT_REPLAYABLE,
            "the operator has no reference, and no self-check: " +
                std::string(View(opjudge_v1_SelfCheck_obstacle(&check))),
            ListOutputs(call)};
  }
  Verdict verdict = NothingToCompare(call);
  int gravest = 0;
  for (size_t i = 0; i < call.claims.size(); ++i) {
    const Claim& claim = call.claims[i];
    if (!claim.specified) continue;
    RerunFinding finding = TestAgainstReruns(call, check, claim, reruns);
    verdict.outputs[i].measurements = std::move(finding.measurements);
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
    verdict.reason = Where(call, claim) + finding.reason;
  }
  return verdict;
}

std::optional<Verdict> FindFaultyRepeat(const Invocation& call, const std::byte* memory,
                                        c10::function_ref<Verdict(const Invocation&)> attempt) {
  if (ModeOf(call) != opjudge_v1_SELF_CHECK_MODE_REPEAT) return std::nullopt;
  for (const opjudge_v1_Rerun* rerun : RerunsOf(call)) {
    const Arena arena = NewArena();
    Invocation repeat(call.op, AsCall(call, rerun, arena.get()), memory);
    repeat.explains = call.explains;
    if (std::ranges::equal(call.claims, repeat.claims, IsKnownEqual)) continue;
    Verdict verdict = attempt(repeat);
    if (verdict.status != opjudge_v1_STATUS_FAIL) continue;
    verdict.cause = opjudge_v1_CAUSE_SELF_CHECK;
    verdict.reason = "the call is right, but in a second run on the same inputs " + verdict.reason;
    return verdict;
  }
  return std::nullopt;
}

std::optional<Outcome> PreciseRerun(const Invocation& call, const std::byte* memory) {
  const bool is_precise = ModeOf(call) == opjudge_v1_SELF_CHECK_MODE_IMPROVE_PRECISION ||
                          ModeOf(call) == opjudge_v1_SELF_CHECK_MODE_TO_CPU;
  if (!is_precise || RerunsOf(call).empty()) return std::nullopt;
  return OutcomeOf(call, RerunsOf(call).front(), memory);
}

}  // namespace opjudge
