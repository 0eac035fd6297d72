#include "server/replay/rerun_tests.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/zeros_like.h>
#include <c10/util/StringUtil.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <utility>

#include "common/aten/swap_rows.h"
#include "server/replay/calibration.h"
#include "server/replay/strata.h"
#include "server/standards/exact.h"

namespace opjudge {
namespace {

// How much more than in proportion a healthy output may move with a small change of its input.
constexpr double kResponseMargin = 3;
// This many of the largest moves may be steps of the function that were crossed by chance.
constexpr double kChanceSteps = 4;
constexpr double kMaxHiddenCancellation = 4;
// An error must be this many times the largest step that was seen.
constexpr double kStepMargin = 4;
// An output that moves by this share of its size no longer moves in proportion.
constexpr double kSaturation = 0.5;

RerunFinding Undecided(std::string reason) {
  return {opjudge_v1_STATUS_SKIP, "the self-check cannot tell, as " + std::move(reason)};
}

at::Tensor Wide(const at::Tensor& tensor) {
  return tensor.to(tensor.is_complex() ? at::kComplexDouble : at::kDouble);
}

Expectation ExpectRepeats(Expectation of_values) {
  of_values.demand = opjudge_v1_DEMAND_REPEATS;
  of_values.arrays.resize(2);
  return of_values;
}

class RerunTest {
 public:
  RerunTest(const Invocation& call, const opjudge_v1_SelfCheck& check, const Claim& claim,
            std::vector<at::Tensor> reruns)
      : call_(call), check_(check), claim_(claim), reruns_(std::move(reruns)) {}

  RerunFinding Repeat() const {
    if (!reruns_[0].defined()) {
      return {.status = opjudge_v1_STATUS_FAIL,
              .reason = "a second run on the same inputs gives another shape",
              .expectation =
                  ExpectRepeats(ExpectExact(claim_, {}, claim_.tensor, /*flush_to_zero=*/false))};
    }
    RerunFinding finding = Against(reruns_[0], "against a second run on the same inputs");
    if (finding.expectation) finding.expectation = ExpectRepeats(*std::move(finding.expectation));
    if (finding.status == opjudge_v1_STATUS_PASS && !IsExactly(reruns_[0]).passed()) {
      finding.status = opjudge_v1_STATUS_WARN;
      finding.reason =
          "a second run on the same inputs gives other bits, but differs by no more than another "
          "order of summation explains";
    }
    return finding;
  }

  RerunFinding Precise(std::string_view run) const {
    const at::Tensor& reference = reruns_[0];
    if (!reference.defined()) return Undecided(c10::str(run, " gives another shape"));
    if (!is_inexact()) return Discrete(run);
    const at::Tensor center = Wide(reference);
    const at::Tensor spread = at::zeros_like(center);
    const bool is_jittered =
        reruns_.size() > 3 && std::ranges::all_of(reruns_, &at::Tensor::defined);
    for (size_t index = 1; is_jittered && index + 2 < reruns_.size(); ++index) {
      Calibration::WidenSpread(center, Wide(reruns_[index]), spread);
    }
    const at::Tensor expected = WithFillsOf(claim_, reference);
    const at::Tensor ordinary = center.isfinite().logical_and(Wide(expected).eq(center));
    const auto norm = [&](const at::Tensor& values) {
      return values.where(ordinary, 0).norm().item<double>();
    };
    // What cancels on the way to the output may be larger than the inputs, which jitter cannot see.
    const double cancellation = norm(spread) / (norm(center) * Roundoff());
    spread.mul_(cancellation > 1 ? std::min(cancellation, kMaxHiddenCancellation) : 1)
        .masked_fill_(ordinary.logical_not(), 0);

    RerunFinding finding = Against(expected, c10::str("against ", run), spread);
    if (finding.status == opjudge_v1_STATUS_PASS || !is_jittered) return finding;
    const auto largest = [&](const at::Tensor& values) {
      return values.abs().where(ordinary, 0).nan_to_num(HUGE_VAL).max().item<double>();
    };
    // Opposite moves of the inputs cancel, unless one of them crosses a step.
    const at::Tensor bend = Wide(reruns_.back()) + Wide(reruns_[reruns_.size() - 2]) - 2 * center;
    if (kStepMargin * largest(bend.nan_to_num(0, 0, 0)) < largest(Wide(claim_.tensor) - center))
      return finding;
    return Undecided("the operator has steps as large as its error, which a rounding may cross");
  }

  // Whatever its conditioning and its steps, a function's total move grows in proportion to that of
  // its input. Rounding noise does not.
  RerunFinding Response() const {
    constexpr std::string_view kRun = "a run with an input moved by a unit in its last place";
    if (!HasBothReruns()) return Undecided(c10::str(kRun, " gives another shape"));
    if (!is_inexact()) return Discrete(kRun);
    RerunFinding finding = Against(reruns_[0], "");
    if (finding.status == opjudge_v1_STATUS_PASS) return finding;
    finding.expectation.reset();

    const at::Tensor own = Wide(claim_.tensor);
    const at::Tensor near = Wide(reruns_[0]);
    const at::Tensor far = Wide(reruns_[1]);
    if (!own.isfinite().equal(near.isfinite())) return Undecided(c10::str(kRun, " overflows"));
    // An element that has moved once and then stayed has crossed a step.
    const at::Tensor telling =
        (own + near + far).isfinite().logical_and(near.ne(far).logical_or(near.eq(own)));
    const auto total = [&](const at::Tensor& values) {
      return values.abs().where(telling, 0).sum().item<double>();
    };
    const double size = total(own);
    const double moved = total(near - own);
    const double moved_far = total(far - own);
    const double allowed =
        kResponseMargin * (moved_far / opjudge_v1_SelfCheck_far_steps(&check_) + Roundoff() * size);
    finding = {opjudge_v1_STATUS_PASS,
               "",
               {{opjudge_v1_METRIC_RMS_RATIO, moved > 0 ? moved / allowed : 0}}};
    if (moved <= allowed) return finding;
    if (moved_far > kSaturation * size)
      return Undecided("the output is too sensitive to its input");
    if (moved <=
        allowed + kChanceSteps * (near - own).abs().where(telling, 0).max().item<double>()) {
      return Undecided("too few values have moved");
    }
    finding.status = opjudge_v1_STATUS_FAIL;
    finding.reason = std::format(
        "{} moves the output by {:.2g} of its size, {:.3g}x what the operator's sensitivity "
        "explains",
        kRun, moved / size, moved / allowed);
    return finding;
  }

  RerunFinding Swap() const {
    constexpr std::string_view kRun = "against a run with the first and the last row swapped";
    if (!HasBothReruns()) return Undecided("the order of the rows decides the output's shape");
    RerunFinding unmoved = Against(reruns_[0], kRun);
    if (unmoved.status == opjudge_v1_STATUS_PASS) return unmoved;
    const int64_t rows = opjudge_v1_SelfCheck_rows(&check_);
    if (claim_.tensor.dim() > 0 && claim_.tensor.size(0) == rows && rows > 1) {
      RerunFinding moved = Against(SwapRows(reruns_[0], Rows::kOuter), kRun);
      // Only the middle rows can show that the output's rows should follow the input's.
      const auto passes = [&](const at::Tensor& other) {
        return Against(other, kRun).status == opjudge_v1_STATUS_PASS;
      };
      if (moved.status == opjudge_v1_STATUS_PASS ||
          (rows > 3 && !passes(reruns_[1]) && passes(SwapRows(reruns_[1], Rows::kMiddle)))) {
        moved.expectation.reset();
        return moved;
      }
    }
    return Undecided("the order of the rows matters to the operator");
  }

 private:
  bool is_inexact() const { return IsInexact(claim_.tensor.scalar_type()); }

  bool HasBothReruns() const {
    return reruns_.size() > 1 && reruns_[0].defined() && reruns_[1].defined();
  }

  // Nothing is known of the operator, so it may round along the way, and add long sums.
  double Roundoff() const {
    double own = UnitRoundoff(InfoOf(claim_.tensor.scalar_type()));
    if (const DtypeInfo* working = FindDtype(opjudge_v1_SelfCheck_working_dtype(&check_))) {
      own = std::max(own, UnitRoundoff(*working));
    }
    for (const uint32_t bits : {opjudge_v1_Numerics_matmul_fraction_bits(&call_.numerics),
                                opjudge_v1_Numerics_convolution_fraction_bits(&call_.numerics)}) {
      if (bits > 0 && own > 0x1p-53) own = std::max(own, std::ldexp(0.5, -static_cast<int>(bits)));
    }
    return std::max(own, kLongSumNoise * std::min(own, 0x1p-24));
  }

  Assessment IsExactly(const at::Tensor& other) const {
    const Operands operands(claim_, {}, other.to(claim_.tensor.scalar_type()));
    return AssessExact(operands.comparison(), /*flush_to_zero=*/false);
  }

  // A choice may rightly change with a float's last bit.
  RerunFinding Discrete(std::string_view run) const {
    RerunFinding finding = Against(reruns_[0], c10::str("against ", run));
    const bool has_floats = std::ranges::any_of(
        call_.inputs, [](const at::Tensor* input) { return IsInexact(input->scalar_type()); });
    if (finding.status == opjudge_v1_STATUS_PASS || !has_floats) return finding;
    return Undecided(c10::str(run, " makes other discrete choices"));
  }

  RerunFinding Against(const at::Tensor& other, std::string_view run,
                       const at::Tensor& spread = {}) const {
    RerunFinding finding{opjudge_v1_STATUS_PASS};
    Assessment assessment;
    if (is_inexact()) {
      // A rerun that is no more precise errs as much as the call.
      const double errors = other.element_size() > claim_.tensor.element_size() ? 1 : 2;
      const Tolerance tolerance{
          .steps = 1.5 * errors,
          .noise = Roundoff() * errors,
          .accumulates = true,
          .allow_bias = true,
          .flush_to_zero = opjudge_v1_Numerics_flush_to_zero(&call_.numerics)};
      const Evidence evidence{.reference = other, .spread = spread};
      assessment = AssessInStrata(claim_, evidence, tolerance, /*by_size=*/false);
      if (call_.explains && !assessment.passed()) {
        finding.expectation = ExpectCalibrated(claim_, evidence, tolerance, assessment);
      }
    } else {
      assessment = IsExactly(other);
      if (call_.explains && !assessment.passed()) {
        finding.expectation = ExpectExact(claim_, {}, other, /*flush_to_zero=*/false);
      }
    }
    finding.measurements = std::move(assessment.measurements);
    if (!assessment.passed()) {
      finding.status = opjudge_v1_STATUS_FAIL;
      finding.reason = c10::str(run, ", ", assessment.reason);
    }
    return finding;
  }

  const Invocation& call_;
  const opjudge_v1_SelfCheck& check_;
  const Claim& claim_;
  // Undefined where a rerun has given another shape.
  const std::vector<at::Tensor> reruns_;
};

}  // namespace

at::Tensor WithFillsOf(const Claim& claim, const at::Tensor& precise) {
  if (!precise.is_floating_point() || !claim.tensor.is_floating_point()) return precise;
  const at::Tensor own = claim.tensor.to(precise.scalar_type());
  const at::Tensor is_fill =
      Wide(own)
          .abs()
          .gt(InfoOf(claim.tensor.scalar_type()).max / 2)
          .logical_and(Wide(precise).abs().gt(InfoOf(precise.scalar_type()).max / 2))
          .logical_and(own.sign().eq(precise.sign()))
          .logical_and(own.isfinite());
  return own.where(is_fill, precise);
}

RerunFinding TestAgainstReruns(const Invocation& call, const opjudge_v1_SelfCheck& check,
                               const Claim& claim, std::span<const Outcome> reruns) {
  std::vector<at::Tensor> counterparts;
  for (const Outcome& rerun : reruns) counterparts.push_back(Counterpart(rerun, claim));
  const RerunTest test(call, check, claim, std::move(counterparts));
  switch (opjudge_v1_SelfCheck_mode(&check)) {
    case opjudge_v1_SELF_CHECK_MODE_REPEAT:
      return test.Repeat();
    case opjudge_v1_SELF_CHECK_MODE_IMPROVE_PRECISION:
      return test.Precise("a run in higher precision");
    case opjudge_v1_SELF_CHECK_MODE_TO_CPU:
      return test.Precise("a run on the CPU");
    case opjudge_v1_SELF_CHECK_MODE_ADD_NOISE:
    case opjudge_v1_SELF_CHECK_MODE_BIT_NOISE:
      return test.Response();
    case opjudge_v1_SELF_CHECK_MODE_CHANGE_VALUE:
      return test.Swap();
    default:
      return Undecided("the server does not know its mode");
  }
}

}  // namespace opjudge
