#include "server/standards/metrics.h"

#include <algorithm>
#include <cmath>

namespace opjudge {
namespace {

BlockScales ScalesFor(const DtypeInfo& dtype, const Tolerance& tolerance) {
  // Half a step is free, so a step of twice the limit lets any subnormal become zero.
  const double flushed_step = tolerance.flush_to_zero ? 2 * FlushLimit(dtype) : 0;
  return {
      .step_ratio = 2 * UnitRoundoff(dtype),
      .min_step = std::max(RoundingStep(dtype, 0), flushed_step),
      .slack_steps = tolerance.steps - 0.5,
      .noise = tolerance.noise,
      .sentinel = dtype.max / 2,
      .small = dtype.fraction_bits > 10 ? 0x1p-20 : 0x1p-10,
  };
}

bool Same(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

// For a value that is not finite on the device, or in the reference.
bool IsExcused(const Block& block, int i, const DtypeInfo& dtype, const Tolerance& tolerance) {
  const double device = block.device[i];
  const double reference = block.reference[i];
  const double baseline = block.has_baseline ? block.baseline[i] : reference;
  if (Same(device, reference) || Same(device, baseline)) return true;
  if (std::isfinite(device)) return false;
  if (!std::isfinite(reference)) return tolerance.accumulates;
  if (tolerance.accumulates && !std::isfinite(baseline)) return true;

  const double noise =
      std::max(tolerance.noise * std::abs(reference), block.has_spread ? block.spread[i] : 0);
  const double allowance = tolerance.steps * RoundingStep(dtype, reference) + kNoiseMargin * noise;
  const bool may_overflow =
      std::abs(reference) + allowance >= dtype.max + RoundingStep(dtype, dtype.max) / 2;
  return may_overflow && std::isinf(device) && std::signbit(device) == std::signbit(reference);
}

// Decides on the values that are not finite, and replaces them with zeros for the kernel.
void SettleNonFinite(Block& block, int64_t begin, const DtypeInfo& dtype,
                     const Tolerance& tolerance, Metrics& metrics) {
  for (int i = 0; i < block.count; ++i) {
    const double error = std::abs(block.device[i] - block.reference[i]);
    if (std::isfinite(error)) {
      if (block.has_baseline && !std::isfinite(block.baseline[i] - block.reference[i])) {
        block.baseline[i] = block.reference[i];
      }
      continue;
    }
    if (!std::isnan(metrics.max_abs_err)) metrics.max_abs_err = error;
    if (!IsExcused(block, i, dtype, tolerance) && metrics.stray_non_finite++ == 0) {
      metrics.first_stray = begin + i;
    }
    --metrics.finite_values;
    block.device[i] = block.reference[i] = block.baseline[i] = block.spread[i] = 0;
  }
}

void Add(const Magnitude& part, Magnitude& total) {
  total.max = std::max(total.max, part.max);
  total.sum_of_squares += part.sum_of_squares;
}

void Add(const Sums& part, Sums& total) {
  total.max_overshoot = std::max(total.max_overshoot, part.max_overshoot);
  Add(part.error, total.error);
  total.large_references += part.large_references;
  Add(part.slack, total.slack);
  total.excess_squares += part.excess_squares;
  total.noise_squares += part.noise_squares;
  Add(part.baseline_excess, total.baseline_excess);
  total.lean += part.lean;
  total.baseline_lean += part.baseline_lean;
  total.nonzero_references += part.nonzero_references;
}

// Loads the values from `begin` on, of `count` in all.
void LoadBlock(const Comparison& comparison, int64_t begin, int64_t count, Block& block) {
  block.count = static_cast<int>(std::min<int64_t>(kBlockValues, count - begin));
  block.has_baseline = comparison.baseline.present();
  block.has_spread = comparison.spread.present();
  LoadLane(comparison.device, begin, block.count, block.device);
  LoadLane(comparison.reference, begin, block.count, block.reference);
  if (block.has_baseline) LoadLane(comparison.baseline, begin, block.count, block.baseline);
  if (block.has_spread) LoadLane(comparison.spread, begin, block.count, block.spread);
}

}  // namespace

void Measure(const Comparison& comparison, Survey& survey) {
  const int64_t count = comparison.count();
  Block block;
  for (int64_t begin = 0; begin < count; begin += kBlockValues) {
    LoadBlock(comparison, begin, count, block);
    survey.Add(block, begin);
  }
}

Metrics Measure(const Comparison& comparison, const Tolerance& tolerance, Survey* survey) {
  const DtypeInfo& dtype = *comparison.device.dtype;
  const BlockScales scales = ScalesFor(dtype, tolerance);
  const int64_t count = comparison.count();
  Metrics metrics{.sums = {.max_overshoot = -HUGE_VAL}, .finite_values = count};

  Block block;
  for (int64_t begin = 0; begin < count; begin += kBlockValues) {
    LoadBlock(comparison, begin, count, block);
    if (survey != nullptr) survey->Add(block, begin);

    Sums sums = SumBlock(scales, block);
    if (!sums.finite) {
      SettleNonFinite(block, begin, dtype, tolerance, metrics);
      sums = SumBlock(scales, block);
    }
    if (sums.max_overshoot > metrics.sums.max_overshoot) {
      const double* first = block.overshoot.data();
      metrics.worst = begin + (std::find(first, first + block.count, sums.max_overshoot) - first);
    }
    Add(sums, metrics.sums);
  }

  if (metrics.finite_values == count) metrics.max_abs_err = metrics.sums.error.max;
  if (count > 0) {
    const auto n = static_cast<double>(count);
    const double weight = n / (static_cast<double>(metrics.sums.large_references) + 1e-4) + 1e-4;
    metrics.rmse = std::sqrt(metrics.sums.error.sum_of_squares / n * weight);
  }
  return metrics;
}

}  // namespace opjudge
