#include "server/standards/survey.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <limits>

#include "server/standards/element_rules.h"
#include "server/standards/raw.h"

namespace opjudge {
namespace {

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

double OverflowLimit(const DtypeInfo& dtype) { return EncodingOf(dtype).OverflowLimit(); }

double Round(const DtypeInfo& dtype, double value) {
  if (!std::isfinite(value)) return value;
  if (std::abs(value) >= OverflowLimit(dtype)) return std::copysign(HUGE_VAL, value);
  const double step = RoundingStep(dtype, value);
  return std::nearbyint(value / step) * step;
}

// Calls `tally` with the values that are finite in the output and below `limit` in the reference,
// after calling `other` with the index of each of the rest.
void SplitBlock(const Lane& outputs, const Lane& references, int count, double limit,
                const auto& tally, const auto& other) {
  if (std::isfinite(MaxMagnitude(outputs, count)) && MaxMagnitude(references, count) < limit) {
    return tally(outputs, references, count);
  }
  Lane kept_outputs;
  Lane kept_references;
  int kept = 0;
  for (int i = 0; i < count; ++i) {
    if (std::isfinite(outputs[i]) && std::abs(references[i]) < limit) {
      kept_outputs[kept] = outputs[i];
      kept_references[kept++] = references[i];
    } else {
      other(i);
    }
  }
  tally(kept_outputs, kept_references, kept);
}

}  // namespace

void Survey::Add(const Block& block, int64_t begin) {
  count_ += block.count;
  Lane narrowed;
  if (plan_.narrows_reference) {
    for (int i = 0; i < block.count; ++i) narrowed[i] = static_cast<float>(block.reference[i]);
  }
  const Lane& references = plan_.narrows_reference ? narrowed : block.reference;
  AddDevice(block, references, begin);
  if (!plan_.uses_peer || !block.has_baseline) return;
  SplitBlock(
      block.baseline, references, block.count, OverflowLimit(*plan_.reported.rounded_to),
      [&](const Lane& outputs, const Lane& kept, int count) {
        peer_.Add(TallyBlock(plan_.judged, outputs, kept, count));
      },
      [](int) {});
}

void Survey::AddDevice(const Block& block, const Lane& references, int64_t begin) {
  const double earlier_max = device_.max_error;
  const auto tally = [&](const Lane& outputs, const Lane& kept, int count) {
    reported_.Add(TallyBlock(plan_.reported, outputs, kept, count));
    device_.Add(TallyBlock(plan_.judged, outputs, kept, count));
  };
  const auto settle = [&](int i) {
    ReportNonFinite(block.device[i], references[i]);
    if (IsExcused(block.device[i], references[i])) return;
    if (plan_.uses_peer && block.has_baseline && SameNumber(block.device[i], block.baseline[i]))
      return;
    if (strays_++ == 0) first_stray_ = begin + i;
  };
  SplitBlock(block.device, references, block.count, OverflowLimit(*plan_.reported.rounded_to),
             tally, settle);
  if (device_.max_error <= earlier_max) return;
  for (int i = 0; i < block.count; ++i) {
    if (std::abs(block.device[i] - references[i]) != device_.max_error) continue;
    worst_ = begin + i;
    return;
  }
}

void Survey::ReportNonFinite(double output, double reference) {
  const Thresholds& limits = plan_.reported;
  const double size = std::abs(reference);
  const double error = std::abs(output - reference);
  const double rounded = Round(*limits.rounded_to, reference);
  const double ulp = std::isfinite(reference)
                         ? error / RoundingStep(*limits.dtype, reference == 0 ? 1 : reference)
                         : kNaN;
  const double sign = std::signbit(output) == std::signbit(reference) ? 1 : -1;
  Tally one{
      .angle = {std::abs(output), size, sign, 1, 1},
      .max_error = error,
      .unequal = output != reference ? 1.0 : 0.0,
      .above = output > rounded ? 1.0 : 0.0,
      .below = output < rounded ? 1.0 : 0.0,
      .max_ulp = ulp,
      .ulp_sum = ulp,
      .over_ulp_limit = ulp > limits.ulp_limit ? 1.0 : 0.0,
  };
  for (size_t i = 0; i < kDualLimits.size(); ++i) {
    one.dual_misses[i] = error / (size + limits.epsilon) < kDualLimits[i] ? 0 : 1;
  }
  reported_.Add(one);

  const double max = limits.dtype->max;
  const double gap = Round(
      *limits.rounded_to, std::abs(std::clamp(output, -max, max) - std::clamp(rounded, -max, max)));
  const bool close = gap / (size + limits.epsilon) <= limits.absolute_rtol;
  if (!close && !(std::isnan(output) && std::isnan(reference))) ++non_finite_errors_;
}

bool Survey::IsExcused(double output, double reference) const {
  const DtypeInfo& dtype = *plan_.judged.dtype;
  if (SameNumber(output, Round(dtype, reference))) return true;
  // Within a step of the limit, overflow is a matter of rounding.
  return std::abs(std::clamp(output, -dtype.max, dtype.max) - reference) <=
         RoundingStep(dtype, dtype.max);
}

std::vector<Measurement> Survey::Measurements() const {
  const Tally& tally = reported_;
  const bool has_cosine =
      count_ > 1 && tally.angle.max_output > DBL_EPSILON && tally.angle.max_reference > DBL_EPSILON;
  const auto dual = [&](size_t i) { return (count_ - tally.dual_misses[i]) / count_; };
  return {
      {opjudge_v1_METRIC_COSINE, has_cosine ? tally.angle.Cosine() : kNaN},
      {opjudge_v1_METRIC_MAX_ABS_ERR, tally.max_error},
      {opjudge_v1_METRIC_DUAL_100, dual(0)},
      {opjudge_v1_METRIC_DUAL_1000, dual(1)},
      {opjudge_v1_METRIC_DUAL_10000, dual(2)},
      {opjudge_v1_METRIC_ERROR_RATE, Rate(tally.unequal, count_)},
      {opjudge_v1_METRIC_REL_ERR_RATE, Rate(tally.over_rtol, tally.values - tally.absolute_small)},
      {opjudge_v1_METRIC_ABS_ERR_RATE, Rate(tally.over_atol, tally.absolute_small)},
      {opjudge_v1_METRIC_INF_NAN_ERR_RATE, Rate(non_finite_errors_, count_ - tally.values)},
      {opjudge_v1_METRIC_SMALL_VALUE_ERR_RATE, Rate(tally.small_errors, tally.small)},
      {opjudge_v1_METRIC_RMSE, Rmse(tally, count_)},
      {opjudge_v1_METRIC_MAX_REL_ERR, tally.max_relative_error},
      {opjudge_v1_METRIC_MEAN_REL_ERR, Rate(tally.relative_error_sum, tally.values - tally.small)},
      {opjudge_v1_METRIC_ERROR_BALANCE, Rate(std::abs(tally.above - tally.below), count_)},
      {opjudge_v1_METRIC_MAX_ULP, tally.max_ulp},
      {opjudge_v1_METRIC_MEAN_ULP, Rate(tally.ulp_sum, count_)},
      {opjudge_v1_METRIC_ULP_OVER_RATE, Rate(tally.over_ulp_limit, count_)},
  };
}

double Rmse(const Tally& tally, double count) {
  const double weight = count / (tally.values - tally.small + 1e-4) + 1e-4;
  return std::sqrt(Rate(tally.error_squares, count) * weight);
}

}  // namespace opjudge
