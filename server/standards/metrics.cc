#include "server/standards/metrics.h"

#include <algorithm>

#include "server/standards/element_rules.h"
#include "server/standards/raw.h"
#include "server/standards/rules.h"

namespace opjudge {
namespace {

// Decides on the values that are not finite, and replaces them with zeros for the kernel.
void SettleBlock(Block& block, int64_t begin, const Encoding& encoding, const Tolerance& tolerance,
                 PartialMetrics& metrics) {
  for (int i = 0; i < block.count; ++i) {
    Element element{block.device[i], block.reference[i],
                    block.has_baseline ? block.baseline[i] : block.reference[i],
                    block.has_spread ? block.spread[i] : 0};
    if (!SettleNonFinite(element, begin + i, encoding, tolerance, metrics)) continue;
    block.device[i] = element.device;
    block.reference[i] = element.reference;
    block.baseline[i] = element.baseline;
    block.spread[i] = element.spread;
  }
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
  const RawComparison raw = Raw(comparison);
  const BlockScales scales = ScalesFor(*comparison.device.dtype, tolerance);
  const DirectSum direct_sum = survey == nullptr ? FindDirectSum(comparison) : nullptr;
  PartialMetrics whole;

  Block block;
  // Infinities come in runs, such as a mask's, on which the direct kernel's time would be lost.
  bool was_finite = true;
  for (int64_t begin = 0; begin < raw.count; begin += kBlockValues) {
    const bool direct = direct_sum != nullptr && was_finite && begin + kBlockValues <= raw.count;
    Sums sums{.finite = false};
    if (direct) sums = direct_sum(scales, comparison, begin, block.overshoot);
    if (!sums.finite) {
      LoadBlock(comparison, begin, raw.count, block);
      if (survey != nullptr) survey->Add(block, begin);
      if (!direct) sums = SumBlock(scales, block);
    }
    was_finite = sums.finite;
    if (!sums.finite) {
      SettleBlock(block, begin, raw.device.encoding, tolerance, whole);
      sums = SumBlock(scales, block);
    }
    if (sums.max_overshoot > whole.sums.max_overshoot) {
      const auto* worst = std::ranges::find(block.overshoot, sums.max_overshoot);
      whole.worst = begin + (worst - block.overshoot.begin());
    }
    Merge(sums, whole.sums);
  }
  if (whole.worst >= 0) whole.worst_element = raw.At(whole.worst);
  return Conclude(whole, raw.count);
}

BlockScales ScalesFor(const DtypeInfo& dtype, const Tolerance& tolerance) {
  // Half a step is free, so a step of twice the limit lets any subnormal become zero.
  const double flushed_step = tolerance.flush_to_zero ? 2 * FlushLimit(dtype) : 0;
  return {
      .step_ratio = 2 * UnitRoundoff(dtype),
      .min_step = std::max(RoundingStep(dtype, 0), flushed_step),
      .slack_steps = tolerance.steps - 0.5,
      .noise = tolerance.noise,
      .sentinel = dtype.max / 2,
      .small = ConstantsFor(dtype).small,
  };
}

Metrics Conclude(const PartialMetrics& whole, int64_t count) {
  const Tally large{.values = static_cast<double>(whole.sums.large_references),
                    .error_squares = whole.sums.error.sum_of_squares};
  return {
      .sums = whole.sums,
      .finite_values = count - whole.non_finite,
      .worst = whole.worst,
      .worst_element = whole.worst_element,
      .stray_non_finite = whole.strays.count,
      .first_stray = whole.strays.first,
      .max_abs_err = whole.non_finite > 0 ? whole.non_finite_error : whole.sums.error.max,
      .rmse = Rmse(large, static_cast<double>(count)),
  };
}

}  // namespace opjudge
