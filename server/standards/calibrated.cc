#include "server/standards/calibrated.h"

#include <algorithm>
#include <cmath>
#include <format>

#include "server/standards/element_rules.h"
#include "server/standards/quote.h"

namespace opjudge {
namespace {

// Another healthy kernel may be this many times as far off as the baseline.
constexpr double kBaselineMargin = 3;
// Any one value may use all its slack, but on average they use no more than this share.
constexpr double kTypicalShare = 0.5;
// Truncation misrounds 45% of the values toward zero, and a healthy kernel next to none.
constexpr double kMaxLean = 0.1;

// A limit that overflowed, or is zero with no error against it, is not exceeded.
double Ratio(double amount, double limit) {
  const double ratio = amount / limit;
  return std::isnan(ratio) ? 0 : ratio;
}

// The root of the sum of squares, widened where few values dominate it and it varies by chance.
double WidenedNorm(const Magnitude& magnitude) {
  return std::sqrt(magnitude.sum_of_squares) + 2 * magnitude.max;
}

// What every value is allowed on top of its own slack.
double PooledSlack(const Metrics& metrics, const Tolerance& tolerance) {
  const double baseline = kBaselineMargin * metrics.sums.baseline_excess.max;
  if (!tolerance.accumulates) return baseline;
  const auto values = static_cast<double>(std::max<int64_t>(metrics.finite_values, 1));
  const double typical = kNoiseMargin * std::sqrt(metrics.sums.noise_squares / values);
  // That is below the largest slack, unless the squares of huge doubles have overflowed.
  return baseline + std::min(typical, metrics.sums.slack.max);
}

double NormLimit(const Sums& sums) {
  return kTypicalShare * WidenedNorm(sums.slack) +
         kBaselineMargin * WidenedNorm(sums.baseline_excess);
}

double LeanLimit(const Sums& sums) {
  const auto values = static_cast<double>(sums.nonzero_references);
  // A scalar that is rounded first makes every kernel lean, the baseline too, and the same way.
  const int64_t shared =
      std::max<int64_t>(sums.lean > 0 ? sums.baseline_lean : -sums.baseline_lean, 0);
  return kMaxLean * values + 2 * std::sqrt(values) + static_cast<double>(shared);
}

std::string DescribeLean(const Sums& sums) {
  const double share =
      static_cast<double>(sums.lean) / static_cast<double>(sums.nonzero_references);
  return std::format("a net {:.0f}% of the values are misrounded {} zero", 100 * std::abs(share),
                     share > 0 ? "toward" : "away from");
}

// The outcome of the three tests. Each fails above 1.
struct Ratios {
  double worst;
  double rms;
  double bias;
  double worst_allowance;
};

double WorstAllowance(const Metrics& metrics, double error, const DtypeInfo& dtype,
                      const Tolerance& tolerance) {
  if (metrics.worst < 0) return 0;
  const Element& worst = metrics.worst_element;
  // Against a gross error the subtraction would lose the allowance.
  return std::max(error - metrics.sums.max_overshoot,
                  OwnAllowance(worst, RoundingStep(dtype, worst.reference), tolerance)) +
         PooledSlack(metrics, tolerance);
}

Ratios RatiosOf(const Metrics& metrics, const DtypeInfo& dtype, const Tolerance& tolerance) {
  const double error = std::abs(metrics.worst_element.device - metrics.worst_element.reference);
  const double allowance = WorstAllowance(metrics, error, dtype, tolerance);
  const Sums& sums = metrics.sums;
  return {.worst = Ratio(error, allowance),
          .rms = Ratio(std::sqrt(sums.excess_squares), NormLimit(sums)),
          .bias = tolerance.allow_bias
                      ? 0
                      : Ratio(std::abs(static_cast<double>(sums.lean)), LeanLimit(sums)),
          .worst_allowance = allowance};
}

opjudge_v1_Cause CauseOf(const Metrics& metrics, const Ratios& ratios) {
  if (metrics.stray_non_finite > 0) return opjudge_v1_CAUSE_NON_FINITE;
  if (ratios.worst > 1) return opjudge_v1_CAUSE_WORST_ELEMENT;
  if (ratios.rms > 1) return opjudge_v1_CAUSE_RMS;
  return ratios.bias > 1 ? opjudge_v1_CAUSE_BIAS : opjudge_v1_CAUSE_UNSPECIFIED;
}

std::string Explain(opjudge_v1_Cause cause, const Metrics& metrics, const Comparison& comparison,
                    const Ratios& ratios) {
  if (cause == opjudge_v1_CAUSE_NON_FINITE) {
    return DescribeStrays(comparison, metrics.first_stray, metrics.stray_non_finite);
  }
  const std::string worst =
      std::format("{} within {:.2g}", Quote(comparison, metrics.worst), ratios.worst_allowance);
  const std::string lean = ratios.bias > 1 ? DescribeLean(metrics.sums) : "";
  if (cause == opjudge_v1_CAUSE_BIAS) return std::format("{}; at worst, {}", lean, worst);

  // After the worst element, these tell a fault of the whole output from one of a few elements.
  const std::string rms = std::format("RMS error is {:.3g}x the allowance", ratios.rms);
  const std::string also_lean = lean.empty() ? "" : "; " + lean;
  if (cause == opjudge_v1_CAUSE_RMS)
    return std::format("{}{}; at worst, {}", rms, also_lean, worst);
  return std::format("{}, an error {:.3g}x the allowance{}{}", worst, ratios.worst,
                     ratios.rms > 1 ? "; " + rms : "", also_lean);
}

}  // namespace

Assessment RateCalibrated(const Metrics& metrics, const DtypeInfo& dtype,
                          const Tolerance& tolerance) {
  const Ratios ratios = RatiosOf(metrics, dtype, tolerance);
  return {.cause = CauseOf(metrics, ratios),
          .measurements =
              {
                  {opjudge_v1_METRIC_MAX_ABS_ERR, metrics.max_abs_err},
                  {opjudge_v1_METRIC_RMSE, metrics.rmse},
                  {opjudge_v1_METRIC_WORST_RATIO, ratios.worst},
                  {opjudge_v1_METRIC_RMS_RATIO, ratios.rms},
                  {opjudge_v1_METRIC_BIAS_RATIO, ratios.bias},
              },
          .limits = {PooledSlack(metrics, tolerance), NormLimit(metrics.sums),
                     LeanLimit(metrics.sums)}};
}

Assessment AssessCalibrated(const Metrics& metrics, const Comparison& comparison,
                            const Tolerance& tolerance) {
  const DtypeInfo& dtype = *comparison.device.dtype;
  Assessment assessment = RateCalibrated(metrics, dtype, tolerance);
  if (!assessment.passed()) {
    assessment.reason =
        Explain(assessment.cause, metrics, comparison, RatiosOf(metrics, dtype, tolerance));
  }
  return assessment;
}

}  // namespace opjudge
