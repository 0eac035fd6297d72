// The rules that take one value at a time: for NaN and infinity, and of the exact standard.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "server/standards/encoding.h"
#include "server/standards/portable.h"
#include "server/standards/sums.h"
#include "server/standards/tolerance.h"

namespace opjudge {

OPJUDGE_PORTABLE bool SameNumber(double a, double b) {
  return a == b || (std::isnan(a) && std::isnan(b));
}

OPJUDGE_PORTABLE double NoiseOf(const Element& element, const Tolerance& tolerance) {
  return std::max(tolerance.noise * std::abs(element.reference), element.spread);
}

// Without the slack that all elements share. sum-inl.h has it for vectors.
OPJUDGE_PORTABLE double OwnAllowance(const Element& element, double step,
                                     const Tolerance& tolerance) {
  return tolerance.steps * step + kNoiseMargin * NoiseOf(element, tolerance);
}

// For a value that is not finite on the device, or in the reference.
OPJUDGE_PORTABLE bool IsExcused(const Element& element, const Encoding& encoding,
                                const Tolerance& tolerance) {
  const auto [device, reference, baseline, spread] = element;
  if (SameNumber(device, reference) || SameNumber(device, baseline)) return true;
  if (std::isfinite(device)) return false;
  if (!std::isfinite(reference)) return tolerance.accumulates;
  if (tolerance.accumulates && !std::isfinite(baseline)) return true;

  const double allowance = OwnAllowance(element, encoding.RoundingStep(reference), tolerance);
  const bool may_overflow = std::abs(reference) + allowance >= encoding.OverflowLimit();
  return may_overflow && std::isinf(device) && std::signbit(device) == std::signbit(reference);
}

// Records in `metrics` an error that is not finite, and changes `element` so that `Sum` can take
// it. Returns whether it had to.
OPJUDGE_PORTABLE bool SettleNonFinite(Element& element, int64_t index, const Encoding& encoding,
                                      const Tolerance& tolerance, PartialMetrics& metrics) {
  const double error = std::abs(element.device - element.reference);
  if (std::isfinite(error)) {
    if (std::isfinite(element.baseline - element.reference)) return false;
    element.baseline = element.reference;
    return true;
  }
  ++metrics.non_finite;
  metrics.non_finite_error += error;
  if (!IsExcused(element, encoding, tolerance)) Merge({1, index}, metrics.strays);
  element = {};
  return true;
}

// Whether the value meets the standard of `AssessExact`.
OPJUDGE_PORTABLE bool IsExact(const RawComparison& comparison, int64_t index, bool flush_to_zero) {
  const uint64_t device_bits = comparison.device.BitsAt(index);
  const uint64_t baseline_bits = comparison.baseline.BitsAt(index);
  if (device_bits == baseline_bits) return true;

  const Encoding& encoding = comparison.device.encoding;
  if (encoding.kind == Encoding::kBool) return (device_bits != 0) == (baseline_bits != 0);
  if (!encoding.is_inexact()) return false;
  const double device = encoding.Decode(device_bits);
  const double baseline = comparison.baseline.encoding.Decode(baseline_bits);
  if (SameNumber(device, baseline)) return true;
  if (flush_to_zero && device == 0 && std::abs(baseline) < encoding.FlushLimit()) return true;
  if (!comparison.reference.present()) return false;

  const double reference = comparison.reference.At(index);
  if (!std::isfinite(device) || !std::isfinite(reference)) return false;
  // Below a power of two the numbers lie closer together.
  const double step = encoding.RoundingStep(std::min(std::abs(device), std::abs(reference)));
  return std::abs(device - reference) <= step / 2;
}

}  // namespace opjudge
