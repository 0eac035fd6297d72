#include "server/replay/overflow.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "common/aten/non_finite.h"
#include "server/replay/claims.h"
#include "server/replay/replay.h"

namespace opjudge {
namespace {

// Spares most outputs a second pass.
bool IsKnownFinite(const OutputReport& report) {
  return std::ranges::any_of(report.measurements,
                             [](const Measurement& measurement) {
                               return measurement.metric == opjudge_v1_METRIC_WORST_RATIO;
                             }) &&
         std::ranges::all_of(report.measurements, [](const Measurement& measurement) {
           return std::isfinite(measurement.value);
         });
}

std::vector<at::Tensor> TensorsOf(const std::vector<Claim>& claims) {
  std::vector<at::Tensor> tensors;
  for (const Claim& claim : claims) {
    if (claim.specified) tensors.push_back(claim.tensor);
  }
  return tensors;
}

}  // namespace

opjudge_v1_Overflow FindOverflow(const Invocation& call, const Verdict& verdict) {
  const bool copies = call.rule.kind == Kind::kExact && verdict.status == opjudge_v1_STATUS_PASS;
  if (copies || std::ranges::all_of(verdict.outputs, IsKnownFinite)) return {};
  const auto find_onset = [&](const std::vector<Claim>& claims) {
    return FindOnset(*call.op.schema, call.arguments(), TensorsOf(claims));
  };
  if (find_onset(call.claims) == Onset::kNone) return {};
  if (verdict.cause == opjudge_v1_CAUSE_NON_FINITE) return opjudge_v1_OVERFLOW_KERNEL;

  const std::optional<Outcome> exact =
      verdict.status == opjudge_v1_STATUS_SKIP || !call.op.run ? std::nullopt : ReplayFinest(call);
  if (!exact) return opjudge_v1_OVERFLOW_UNJUDGED;
  const Onset onset = find_onset(HideOpaque(call, *exact));
  if (onset == Onset::kNone) return {};
  const bool is_masked = onset == Onset::kFromMask;
  const bool is_defined = std::ranges::all_of(call.claims, [&](const Claim& claim) {
    const at::Tensor values = Counterpart(*exact, claim);
    return !claim.specified || !values.defined() ||
           (is_masked ? !HasNanOrPlusInfinity(values) : IsFinite(values));
  });
  if (is_defined) return opjudge_v1_OVERFLOW_OUT_OF_RANGE;
  return is_masked ? opjudge_v1_OVERFLOW_MASKED : opjudge_v1_OVERFLOW_UNDEFINED;
}

}  // namespace opjudge
