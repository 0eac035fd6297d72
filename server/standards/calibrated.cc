#include "server/standards/calibrated.h"

#include <algorithm>
#include <cmath>
#include <format>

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
  return baseline + kNoiseMargin * std::sqrt(metrics.sums.noise_squares / values);
}

double RmsRatio(const Sums& sums) {
  return Ratio(std::sqrt(sums.excess_squares),
               kTypicalShare * WidenedNorm(sums.slack) +
                   kBaselineMargin * WidenedNorm(sums.baseline_excess));
}

double BiasRatio(const Sums& sums) {
  const auto values = static_cast<double>(sums.nonzero_references);
  // A scalar that is rounded first makes every kernel lean, the baseline too, and the same way.
  const int64_t shared =
      std::max<int64_t>(sums.lean > 0 ? sums.baseline_lean : -sums.baseline_lean, 0);
  return Ratio(std::abs(static_cast<double>(sums.lean)),
               kMaxLean * values + 2 * std::sqrt(values) + static_cast<double>(shared));
}

std::string DescribeLean(const Sums& sums) {
  const double share =
      static_cast<double>(sums.lean) / static_cast<double>(sums.nonzero_references);
  return std::format("a net {:.0f}% of the values are misrounded {} zero", 100 * std::abs(share),
                     share > 0 ? "toward" : "away from");
}

std::string Quote(const Comparison& comparison, int64_t index) {
  const DtypeInfo& dtype = *comparison.device.dtype;
  return std::format("{} is {} but should be {}", comparison.Locate(index),
                     comparison.device.Format(index, dtype),
                     comparison.reference.Format(index, dtype));
}

}  // namespace

Assessment AssessCalibrated(const Metrics& metrics, const Comparison& comparison,
                            const Tolerance& tolerance) {
  const Sums& sums = metrics.sums;
  const double pooled = PooledSlack(metrics, tolerance);
  double error = 0;
  double allowance = 0;
  if (metrics.worst >= 0) {
    const double device = comparison.device.At(metrics.worst);
    const double reference = comparison.reference.At(metrics.worst);
    const double spread = comparison.spread.present() ? comparison.spread.At(metrics.worst) : 0;
    error = std::abs(device - reference);
    // Against a gross error the subtraction would lose the allowance.
    allowance =
        std::max(error - sums.max_overshoot,
                 tolerance.steps * RoundingStep(*comparison.device.dtype, reference) +
                     kNoiseMargin * std::max(tolerance.noise * std::abs(reference), spread));
    allowance += pooled;
  }
  const double worst_ratio = Ratio(error, allowance);
  const double rms_ratio = RmsRatio(sums);
  const double bias_ratio = tolerance.allow_bias ? 0 : BiasRatio(sums);

  Assessment assessment{.measurements = {
                            {opjudge_v1_METRIC_MAX_ABS_ERR, metrics.max_abs_err},
                            {opjudge_v1_METRIC_RMSE, metrics.rmse},
                            {opjudge_v1_METRIC_WORST_RATIO, worst_ratio},
                            {opjudge_v1_METRIC_RMS_RATIO, rms_ratio},
                            {opjudge_v1_METRIC_BIAS_RATIO, bias_ratio},
                        }};
  const auto quote_worst = [&] {
    return std::format("{} within {:.2g}", Quote(comparison, metrics.worst), allowance);
  };
  if (metrics.stray_non_finite > 0) {
    assessment.cause = opjudge_v1_CAUSE_NON_FINITE;
    assessment.reason = std::format("{}; NaN or infinity is out of place in {} of {} values",
                                    Quote(comparison, metrics.first_stray),
                                    metrics.stray_non_finite, comparison.count());
  } else if (worst_ratio > 1) {
    assessment.cause = opjudge_v1_CAUSE_WORST_ELEMENT;
    assessment.reason =
        std::format("{}, an error {:.3g}x the allowance", quote_worst(), worst_ratio);
    // These tell a fault of the whole output from one of a few elements.
    if (rms_ratio > 1)
      assessment.reason += std::format("; RMS error is {:.3g}x the allowance", rms_ratio);
    if (bias_ratio > 1) assessment.reason += "; " + DescribeLean(sums);
  } else if (rms_ratio > 1) {
    assessment.cause = opjudge_v1_CAUSE_RMS;
    assessment.reason = std::format("RMS error is {:.3g}x the allowance; {}at worst, {}", rms_ratio,
                                    bias_ratio > 1 ? DescribeLean(sums) + "; " : "", quote_worst());
  } else if (bias_ratio > 1) {
    assessment.cause = opjudge_v1_CAUSE_BIAS;
    assessment.reason = std::format("{}; at worst, {}", DescribeLean(sums), quote_worst());
  }
  return assessment;
}

}  // namespace opjudge
