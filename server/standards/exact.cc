#include "server/standards/exact.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <format>

namespace opjudge {
namespace {

bool SameBytes(const Comparison& comparison, int64_t begin, int64_t count) {
  const int64_t width = comparison.device.value_bytes();
  return std::memcmp(static_cast<const char*>(comparison.device.data) + begin * width,
                     static_cast<const char*>(comparison.baseline.data) + begin * width,
                     count * width) == 0;
}

// For a value whose bytes differ from the baseline's.
bool IsRightAnyway(const Comparison& comparison, int64_t index, bool flush_to_zero) {
  const DtypeInfo& dtype = *comparison.device.dtype;
  const double device = comparison.device.At(index);
  const double baseline = comparison.baseline.At(index);
  if (dtype.kind == DtypeKind::kBool) return (device != 0) == (baseline != 0);
  if (!dtype.is_inexact()) return false;
  if (device == baseline || (std::isnan(device) && std::isnan(baseline))) return true;
  if (flush_to_zero && device == 0 && std::abs(baseline) < FlushLimit(dtype)) return true;
  if (!comparison.reference.present()) return false;

  const double reference = comparison.reference.At(index);
  if (!std::isfinite(device) || !std::isfinite(reference)) return false;
  // Below a power of two the numbers lie closer together.
  const double step = RoundingStep(dtype, std::min(std::abs(device), std::abs(reference)));
  return std::abs(device - reference) <= step / 2;
}

}  // namespace

Assessment AssessExact(const Comparison& comparison, bool flush_to_zero) {
  constexpr int64_t kStretch = 4096;
  const int64_t count = comparison.count();
  int64_t wrong = 0;
  int64_t first = 0;
  for (int64_t begin = 0; begin < count; begin += kStretch) {
    const int64_t end = std::min(begin + kStretch, count);
    if (SameBytes(comparison, begin, end - begin)) continue;
    for (int64_t index = begin; index < end; ++index) {
      if (SameBytes(comparison, index, 1) || IsRightAnyway(comparison, index, flush_to_zero)) {
        continue;
      }
      if (wrong++ == 0) first = index;
    }
  }
  if (wrong == 0) return {.measurements = {{opjudge_v1_METRIC_ERROR_RATE, 0}}};

  const DtypeInfo& dtype = *comparison.device.dtype;
  const bool finite =
      std::isfinite(comparison.device.At(first)) && std::isfinite(comparison.baseline.At(first));
  return {
      .cause = finite ? opjudge_v1_CAUSE_INEXACT : opjudge_v1_CAUSE_NON_FINITE,
      .reason = std::format("{} is {} but must be exactly {}; {} of {} values differ",
                            comparison.Locate(first), comparison.device.Format(first, dtype),
                            comparison.baseline.Format(first, dtype), wrong, count),
      .measurements = {{opjudge_v1_METRIC_ERROR_RATE,
                        static_cast<double>(wrong) / static_cast<double>(count)}},
  };
}

}  // namespace opjudge
