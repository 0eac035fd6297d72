#include "server/replay/fixed_trial.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/gravity.h"
#include "common/upb.h"
#include "server/replay/appeal.h"
#include "server/replay/calibration.h"
#include "server/replay/claims.h"
#include "server/replay/factors.h"
#include "server/replay/replay.h"
#include "server/standards/fixed.h"
#include "server/standards/metrics.h"

namespace opjudge {
namespace {

// Some operators serve several of Python's APIs, and only the arguments tell which.
std::string_view ApiOf(const Invocation& call) {
  const std::string_view api =
      ApiName(View(opjudge_v1_Origin_op(opjudge_v1_Call_origin(&call.wire))));
  if (const c10::IValue& exponent = call.Argument("exponent"); exponent.isScalar()) {
    return exponent.toScalar().equal(2) ? api : "pow";
  }
  if (call.FlagIs("transposed", true)) return "conv_transpose";
  const c10::IValue& weight = call.Argument("weight");
  const bool has_volume = weight.isTensor() && weight.toTensor().dim() == 5;
  return has_volume && call.rule.has(kConvolution) ? "conv3d" : api;
}

bool HasFloat8Input(const Invocation& call) {
  return std::ranges::any_of(
      call.inputs, [](const at::Tensor* input) { return c10::isFloat8Type(input->scalar_type()); });
}

class FixedTrial {
 public:
  FixedTrial(const Invocation& call, Standard standard)
      : call_(call),
        standard_(standard),
        api_(ApiOf(call)),
        has_float8_input_(HasFloat8Input(call)) {}

  Verdict Run() {
    Replay();
    const Outcome& model = baseline_ ? *baseline_ : *raised_;
    if (auto fault = FindStructuralFault(call_, call_.claims, model, /*is_raised=*/!baseline_)) {
      return {opjudge_v1_STATUS_FAIL, opjudge_v1_CAUSE_STRUCTURE, *std::move(fault),
              ListOutputs(call_)};
    }
    const std::vector<Claim> claims = HideOpaque(call_, model);
    Verdict verdict = NothingToCompare(call_);
    int gravest = 0;
    const auto consider = [&](const Grade& grade, const std::string& where) {
      if (Gravity(grade.status) <= gravest) return;
      gravest = Gravity(grade.status);
      verdict.status = grade.status;
      verdict.cause = grade.cause;
      verdict.reason = grade.reason.empty() ? "" : where + grade.reason;
    };
    bool has_free_factors = false;
    for (size_t i = 0; i < claims.size(); ++i) {
      const Claim& claim = claims[i];
      if (!claim.specified) continue;
      if (IsFreeFactor(call_, claim)) {
        has_free_factors = true;
      } else if (const std::optional<Grade> grade = GradeClaim(claim, verdict.outputs[i])) {
        consider(*grade, Where(call_, claim));
      }
    }
    if (has_free_factors) consider(Overrule({opjudge_v1_STATUS_FAIL}, ReviewFactors(call_)), "");
    return verdict;
  }

 private:
  // Raising the precision changes what a comparison with a scalar, or a rounding to an integer,
  // gives.
  bool NeedsRaising(const Claim& claim) const {
    return call_.kind != Kind::kExact && IsInexact(claim.tensor.scalar_type());
  }

  void Replay() {
    baseline_ = IfItRuns([&] { return ReplayBaseline(call_); });
    const auto needs_raising = [&](const Claim& claim) { return NeedsRaising(claim); };
    if (baseline_ && std::ranges::none_of(call_.claims, needs_raising)) return;
    const c10::ScalarType type = ReferenceType(call_);
    raised_ = IfItRuns([&] { return ReplayRaised(call_, type); });
    // This throws what keeps the call from running at all.
    if (!raised_ && !baseline_) raised_ = ReplayRaised(call_, at::kDouble);
  }

  // Nothing if there is nothing to compare.
  std::optional<Grade> GradeClaim(const Claim& claim, OutputReport& report) const {
    const at::Tensor baseline = baseline_ ? Counterpart(*baseline_, claim) : at::Tensor();
    at::Tensor reference = raised_ ? Counterpart(*raised_, claim) : at::Tensor();
    if (baseline.defined() && (!reference.defined() || !NeedsRaising(claim))) reference = baseline;
    if (!reference.defined() || reference.numel() == 0) return std::nullopt;

    const Operands operands(claim, reference, baseline);
    const Comparison comparison = operands.comparison();
    const Criterion criterion =
        ChooseCriterion(standard_, api_, *comparison.device.dtype, has_float8_input_);
    Survey survey(PlanSurvey(criterion, api_, comparison));
    Measure(comparison, survey);
    report.measurements = survey.Measurements();
    Grade grade = GradeFixed(criterion, survey, comparison);
    if (grade.status == opjudge_v1_STATUS_PASS || grade.status == opjudge_v1_STATUS_SKIP)
      return grade;

    const at::Tensor& expected = baseline.defined() ? baseline : reference;
    return Overrule(std::move(grade),
                    Review(call_, claim, expected.to(claim.tensor.scalar_type())));
  }

  // Where several answers are right, the replay's is only one of them.
  Grade Overrule(Grade grade, Opinion opinion) const {
    if (opinion.ruling == Ruling::kRight) return {};
    if (opinion.ruling == Ruling::kUndecided) {
      return {opjudge_v1_STATUS_SKIP, opjudge_v1_CAUSE_NO_RULE, WhyUndecided(call_)};
    }
    if (opinion.flaw.empty()) return grade;
    return {opjudge_v1_STATUS_FAIL, opjudge_v1_CAUSE_INVALID_ANSWER, std::move(opinion.flaw)};
  }

  const Invocation& call_;
  const Standard standard_;
  const std::string_view api_;
  const bool has_float8_input_;
  // At least one of them, once replayed.
  std::optional<Outcome> baseline_;
  std::optional<Outcome> raised_;
};

}  // namespace

Verdict TryCallByFixedLimits(const Invocation& call, Standard standard) {
  return FixedTrial(call, standard).Run();
}

}  // namespace opjudge
