#include "server/replay/strata.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "server/replay/meter.h"

namespace opjudge {
namespace {

// Normally distributed values stay far below this multiple of their `SmallSize`.
constexpr double kStratumRatio = 256;
// Each costs a pass, and four reach from 1 to beyond a mask of -1e9.
constexpr int kMaxStrata = 4;

// The size that a sixteenth of the non-zero values stay under, from a sample. A value that is
// small only because its terms cancel has the size of those terms, which its spread tells.
std::optional<double> SmallSize(const Meter& meter, const Comparison& comparison, double noise) {
  constexpr int64_t kSamples = 256;
  constexpr int64_t kShare = 16;
  // A prime step falls in line with no row length.
  constexpr int64_t kStep = 2654435761;
  const int64_t count = comparison.count();
  if (count < kShare) return std::nullopt;
  std::vector<int64_t> indices(std::min(count, kSamples));
  for (int64_t sample = 0; sample < std::ssize(indices); ++sample)
    indices[sample] = sample * kStep % count;
  std::vector<double> sizes = meter.Gather(comparison.reference, indices);
  std::vector<double> spreads;
  if (comparison.spread.present()) spreads = meter.Gather(comparison.spread, indices);
  for (size_t sample = 0; sample < sizes.size(); ++sample) {
    sizes[sample] =
        std::max(std::abs(sizes[sample]), spreads.empty() ? 0 : spreads[sample] / noise);
  }
  std::erase_if(sizes, [](double size) { return size == 0 || !std::isfinite(size); });
  if (std::ssize(sizes) < kShare) return std::nullopt;
  const auto small = sizes.begin() + std::ssize(sizes) / kShare;
  std::ranges::nth_element(sizes, small);
  return *small;
}

Assessment AssessPart(Claim claim, const Evidence& evidence, const Tolerance& tolerance,
                      const at::Tensor& kept, int64_t count) {
  const auto keep = [&](const at::Tensor& all) { return all.defined() ? all.where(kept, 0) : all; };
  claim.tensor = keep(claim.tensor);
  const Operands operands(claim, keep(evidence.reference), keep(evidence.baseline),
                          keep(evidence.spread));
  const Comparison comparison = operands.comparison();
  const Meter& meter = MeterFor(claim.tensor.is_cpu());
  Metrics metrics = meter.Measure(comparison, tolerance);
  metrics.finite_values = count;
  return meter.AssessCalibrated(metrics, comparison, tolerance);
}

// The plain errors stay those of the whole output.
Assessment WithErrorsOf(const Assessment& whole, Assessment part) {
  for (size_t i = 0; i < part.measurements.size(); ++i) {
    const opjudge_v1_Metric metric = part.measurements[i].metric;
    if (metric == opjudge_v1_METRIC_MAX_ABS_ERR || metric == opjudge_v1_METRIC_RMSE) {
      part.measurements[i] = whole.measurements[i];
    }
  }
  return part;
}

}  // namespace

Assessment AssessInStrata(const Claim& claim, const Evidence& evidence, const Tolerance& tolerance,
                          bool by_size) {
  const Operands operands(claim, evidence.reference, evidence.baseline, evidence.spread);
  const Comparison comparison = operands.comparison();
  const Meter& meter = MeterFor(claim.tensor.is_cpu());
  const Metrics metrics = meter.Measure(comparison, tolerance);
  Assessment whole = meter.AssessCalibrated(metrics, comparison, tolerance);
  // The parts of a complex number share their error, and 8-bit floats have no room for strata.
  const bool divisible = !claim.tensor.is_complex() && claim.tensor.element_size() > 1;
  if (!by_size || !divisible || !whole.passed()) return whole;
  const std::optional<double> small = SmallSize(meter, comparison, tolerance.noise);
  if (!small) return whole;

  // A sum pools the typical noise, and anything else only the baseline's largest error.
  const double pooled_values =
      tolerance.accumulates ? static_cast<double>(metrics.finite_values) : 1;
  const double pooled_size =
      std::sqrt(metrics.sums.noise_squares / pooled_values) / tolerance.noise;
  at::Tensor sizes;
  int64_t last_count = claim.tensor.numel();
  double cut = *small * kStratumRatio;
  for (int stratum = 0; stratum < kMaxStrata && cut < pooled_size; ++stratum) {
    if (!sizes.defined()) {
      sizes = evidence.reference.abs();
      if (evidence.spread.defined()) sizes = sizes.maximum(evidence.spread.div(tolerance.noise));
    }
    const at::Tensor kept = sizes.le(cut);
    const double largest_size = std::exchange(cut, cut * kStratumRatio);
    const auto count = kept.count_nonzero().item<int64_t>();
    if (std::exchange(last_count, count) == count || count == claim.tensor.numel()) continue;
    Assessment part = AssessPart(claim, evidence, tolerance, kept, count);
    part.limits.largest_size = largest_size;
    if (!part.passed()) return WithErrorsOf(whole, std::move(part));
  }
  return whole;
}

}  // namespace opjudge
