#include "server/standards/fixed.h"

#include <cfloat>
#include <cmath>
#include <format>
#include <utility>

#include "server/standards/exact.h"
#include "server/standards/quote.h"
#include "server/standards/rules.h"

namespace opjudge {
namespace {

// Integers are measured as doubles.
const DtypeInfo& AsFloat(const Values& values) {
  return *(values.dtype->is_inexact() ? values.dtype : FindDtype(opjudge_v1_DTYPE_FLOAT64));
}

Figures FiguresOf(const Tally& tally, double count, Method method) {
  const double large = tally.values - tally.small;
  const bool cann = method == Method::kCann;
  return {
      .max_abs_err = tally.max_error,
      .error_rate = (tally.above + tally.below) / count,
      .rel_err_rate = Rate(tally.over_rtol, tally.values - tally.absolute_small),
      .abs_err_rate = Rate(tally.over_atol, tally.absolute_small),
      .error_balance = std::abs(tally.above - tally.below) / count,
      .dual_1000 = (count - tally.dual_misses[1]) / count,
      .mean_ulp = tally.ulp_sum / count,
      .ulp_over_rate = tally.over_ulp_limit / count,
      .max_rel_err = tally.max_relative_error,
      .mean_rel_err = Rate(tally.relative_error_sum, large),
      .rmse = cann ? std::sqrt(Rate(tally.error_squares, large)) : Rmse(tally, count),
      .small_value_err_rate = cann ? tally.small_errors : Rate(tally.small_errors, tally.small),
      .scale = std::sqrt(Rate(tally.reference_squares, large)),
  };
}

// Doubles cannot tell all 64-bit integers apart.
Grade GradeIntegers(Comparison comparison) {
  comparison.baseline = std::exchange(comparison.reference, {});
  Assessment assessment = AssessExact(comparison, /*flush_to_zero=*/false);
  if (assessment.passed()) return {};
  return {opjudge_v1_STATUS_FAIL, assessment.cause, std::move(assessment.reason)};
}

class Grader {
 public:
  Grader(const Survey& survey, const Comparison& comparison)
      : survey_(survey),
        comparison_(comparison),
        device_(survey.device()),
        peer_(survey.peer()),
        dtype_(AsFloat(comparison.device)),
        constants_(ConstantsFor(dtype_)) {}

  Grade Ladder() const {
    const double scale = device_.angle.max_reference;
    const double error = device_.max_unforgiven_error;
    if (error == 0) return {};
    if (scale <= DBL_EPSILON) {
      return device_.max_error <= constants_.atol ? Grade() : Fail("the reference is all zeros");
    }
    if (const double cosine = device_.angle.Cosine(); device_.values > 1 && cosine <= 0.99) {
      return Fail(std::format("the cosine is {:.4g}, and must exceed 0.99", cosine));
    }
    if (device_.max_error < 0.001 && error < 0.001 * scale) return {};
    const size_t coarse = IsWide(dtype_) ? 1 : 0;
    if (Hits(coarse) <= 1 - kDualLimits[coarse]) return Fail(DescribeMisses(coarse));
    if (error > 0.01 * scale) return Fail("an error exceeds 1% of the largest reference");
    if (Hits(coarse + 1) > 1 - kDualLimits[coarse + 1]) return {};
    Grade warning = Fail(DescribeMisses(coarse + 1));
    warning.status = opjudge_v1_STATUS_WARN;
    return warning;
  }

  Grade ByRule(const Criterion& criterion) const {
    const auto figures = [&](const Tally& tally) {
      return FiguresOf(tally, survey_.count(), criterion.method);
    };
    for (const RuleCheck& check : ApplyRule(criterion, dtype_, figures(device_), figures(peer_))) {
      if (check.passed) continue;
      Grade grade = Fail(Describe(criterion, check));
      if (criterion.method == Method::kBinary) grade.cause = opjudge_v1_CAUSE_INEXACT;
      return grade;
    }
    return {};
  }

 private:
  std::string Describe(const Criterion& criterion, const RuleCheck& check) const {
    const auto among = [&](double count) {
      return std::format("{:.0f} of {:.0f} values", count, survey_.count());
    };
    const auto errors = [&](double count, std::string_view kind, double limit) {
      const bool accumulative = criterion.method == Method::kAccumulative;
      return std::format("{}: {} have {} error above {:.2g}",
                         accumulative ? "accumulative error" : "absolute threshold", among(count),
                         kind, accumulative ? constants_.accumulative_bound : limit);
    };
    const auto ratio = [&](std::string_view what) {
      return std::format("{} L{}: the {} is {:.3g}x the baseline's, and may be {}x",
                         criterion.method == Method::kCann ? "CANN" : "benchmark", criterion.level,
                         what, check.value, check.limit);
    };
    switch (check.metric) {
      case opjudge_v1_METRIC_ERROR_RATE:
        return std::format("binary consistency: {} differ", among(device_.above + device_.below));
      case opjudge_v1_METRIC_MAX_ABS_ERR:
        return "a quantized value may be off by 1 at most";
      case opjudge_v1_METRIC_REL_ERR_RATE:
        return errors(device_.over_rtol, "a relative", constants_.rtol);
      case opjudge_v1_METRIC_ABS_ERR_RATE:
        return errors(device_.over_atol, "an absolute", constants_.atol);
      case opjudge_v1_METRIC_ERROR_BALANCE:
        return std::format("accumulative error: the error balance is {:.3g}, and may be {:.3g}",
                           check.value, check.limit);
      case opjudge_v1_METRIC_DUAL_1000:
        return DescribeMisses(1);
      case opjudge_v1_METRIC_ULP_OVER_RATE:
        return std::format(
            "ULP: {:.3g}% of the values are over {} ULP off, and under {:.3g}% may be",
            100 * check.value, constants_.ulp_limit, 100 * check.limit);
      case opjudge_v1_METRIC_MAX_REL_ERR:
        return ratio("maximum relative error");
      case opjudge_v1_METRIC_MEAN_REL_ERR:
        return ratio("mean relative error");
      case opjudge_v1_METRIC_RMSE:
        return ratio("RMSE");
      default:
        return ratio("share of errors in small values");
    }
  }

  double Hits(size_t dual) const {
    return (survey_.count() - device_.dual_misses[dual]) / survey_.count();
  }

  std::string DescribeMisses(size_t dual) const {
    return std::format("{0:.3g}% of the values are off by {1:g}% or more, and about {1:g}% may be",
                       100 * (1 - Hits(dual)), 100 * kDualLimits[dual]);
  }

  Grade Fail(std::string reason) const {
    if (survey_.worst() >= 0) reason += "; at worst, " + Quote(comparison_, survey_.worst());
    return {opjudge_v1_STATUS_FAIL, opjudge_v1_CAUSE_THRESHOLD, std::move(reason)};
  }

  const Survey& survey_;
  const Comparison& comparison_;
  const Tally& device_;
  const Tally& peer_;
  const DtypeInfo& dtype_;
  const Constants& constants_;
};

Grade Skipped(opjudge_v1_Cause cause, std::string reason) {
  return {opjudge_v1_STATUS_SKIP, cause, std::move(reason)};
}

}  // namespace

SurveyPlan PlanSurvey(const Criterion& criterion, std::string_view api,
                      const Comparison& comparison) {
  const DtypeInfo& dtype = AsFloat(comparison.device);
  const DtypeInfo& reference = AsFloat(comparison.reference);
  const Constants& constants = ConstantsFor(dtype);
  const bool is_bfloat16 = dtype.dtype == opjudge_v1_DTYPE_BFLOAT16;
  const bool accumulative = IsAccumulative(api);
  const double bound = constants.accumulative_bound;
  const Thresholds reported{
      .dtype = &dtype,
      .rounded_to = is_bfloat16 ? FindDtype(opjudge_v1_DTYPE_FLOAT32) : &dtype,
      .epsilon = is_bfloat16 ? 0x1p-8 : 2 * UnitRoundoff(reference),
      .ulp_limit = constants.ulp_limit,
      .small = constants.small,
      .atol = constants.benchmark_atol,
      .absolute_small = accumulative ? 1 : constants.small,
      .absolute_atol = accumulative ? bound : constants.absolute_atol,
      .absolute_rtol = accumulative ? bound : constants.rtol,
  };

  Thresholds judged = reported;
  judged.rounded_to = &dtype;
  judged.forgiven_steps = 1;
  judged.atol = constants.atol;
  if (!accumulative) judged.absolute_atol = constants.atol;
  if (criterion.method == Method::kCann) {
    judged.epsilon = 1e-7;
    judged.small = std::nextafter(constants.floor, 0.0);
  }
  return {reported, judged, is_bfloat16 && reference.bytes == 8, UsesPeer(criterion.method, dtype)};
}

Grade GradeNonFinite(const Survey& survey, const Comparison& comparison) {
  if (survey.strays() == 0) return {};
  return {opjudge_v1_STATUS_FAIL, opjudge_v1_CAUSE_NON_FINITE,
          DescribeStrays(comparison, survey.first_stray(), survey.strays())};
}

Grade GradeFixed(const Criterion& criterion, const Survey& survey, const Comparison& comparison) {
  const DtypeInfo& dtype = *comparison.device.dtype;
  if (survey.count() == 0) {
    return Skipped(opjudge_v1_CAUSE_NOTHING_TO_COMPARE, "the output is empty");
  }
  if (UsesPeer(criterion.method, dtype) && !comparison.baseline.present()) {
    return Skipped(opjudge_v1_CAUSE_NOTHING_TO_COMPARE,
                   "this three-way standard needs a baseline, and there is none");
  }
  if (criterion.method == Method::kNone) {
    return Skipped(opjudge_v1_CAUSE_NO_RULE,
                   std::format("the three-way standards have no rule for {}", dtype.name));
  }
  if (survey.strays() > 0) return GradeNonFinite(survey, comparison);
  if (criterion.method == Method::kBinary && !dtype.is_inexact()) return GradeIntegers(comparison);
  const Grader grader(survey, comparison);
  return criterion.method == Method::kLadder ? grader.Ladder() : grader.ByRule(criterion);
}

}  // namespace opjudge
