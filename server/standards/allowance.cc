#include "server/standards/allowance.h"

#include <algorithm>
#include <cmath>

#include "server/standards/element_rules.h"
#include "server/standards/metrics.h"
#include "server/standards/raw.h"

namespace opjudge {

void FillCalibrated(const Comparison& comparison, const Tolerance& tolerance,
                    const Assessment& assessment, const Allowances& out) {
  const RawComparison raw = Raw(comparison);
  const Encoding& encoding = raw.device.encoding;
  const BlockScales scales = ScalesFor(*comparison.device.dtype, tolerance);
  const double threshold_steps =
      Exceeds(assessment, opjudge_v1_METRIC_RMS_RATIO) ? 0.5 : kMisroundedSteps;
  for (int64_t index = 0; index < raw.count; ++index) {
    const Element element = raw.At(index);
    const double size = std::abs(element.reference);
    const double step = std::max(encoding.RoundingStep(element.reference), scales.min_step);
    double expected = element.reference;
    double allowed = OwnAllowance(element, step, tolerance) + assessment.limits.slack;
    const bool finite = std::isfinite(element.device) && std::isfinite(element.reference);
    if (!(size < encoding.OverflowLimit())) {
      expected *= HUGE_VAL;
      allowed = 0;
    }
    const bool outside_stratum =
        NoiseOf(element, tolerance) > tolerance.noise * assessment.limits.largest_size;
    if (outside_stratum || (!finite && IsExcused(element, encoding, tolerance))) allowed = HUGE_VAL;
    out.expected[index] = expected;
    out.allowed[index] = allowed;
    if (out.thresholds.empty()) continue;
    const bool pooled = std::isfinite(allowed) && size < scales.sentinel;
    out.thresholds[index] = pooled ? threshold_steps * step : HUGE_VAL;
  }
}

void FillExact(const Comparison& comparison, bool flush_to_zero, const Allowances& out) {
  const RawComparison raw = Raw(comparison);
  const Encoding& encoding = raw.device.encoding;
  for (int64_t index = 0; index < raw.count; ++index) {
    const double baseline = raw.baseline.At(index);
    double expected = baseline;
    double allowed = 0;
    // The correctly rounded value is right too.
    if (const double reference = raw.reference.present() ? raw.reference.At(index) : baseline;
        reference != baseline && std::isfinite(reference - baseline)) {
      expected = reference;
      allowed = std::max(std::abs(reference - baseline), encoding.RoundingStep(reference) / 2);
    }
    if (flush_to_zero && std::abs(baseline) < encoding.FlushLimit()) {
      allowed = std::max(allowed, std::abs(expected));
    }
    out.expected[index] = expected;
    out.allowed[index] = allowed;
  }
}

bool Exceeds(const Assessment& assessment, opjudge_v1_Metric ratio) {
  return std::ranges::any_of(assessment.measurements, [&](const Measurement& measurement) {
    return measurement.metric == ratio && measurement.value > 1;
  });
}

}  // namespace opjudge
