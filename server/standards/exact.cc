#include "server/standards/exact.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <format>

#include "server/standards/element_rules.h"
#include "server/standards/raw.h"

namespace opjudge {
namespace {

bool SameBytes(const Comparison& comparison, int64_t begin, int64_t count) {
  const int64_t width = comparison.device.value_bytes();
  return std::memcmp(static_cast<const char*>(comparison.device.data) + begin * width,
                     static_cast<const char*>(comparison.baseline.data) + begin * width,
                     count * width) == 0;
}

}  // namespace

Assessment RateExact(int64_t wrong, int64_t count) {
  if (wrong == 0) return {.measurements = {{opjudge_v1_METRIC_ERROR_RATE, 0}}};
  return {.cause = opjudge_v1_CAUSE_INEXACT,
          .measurements = {{opjudge_v1_METRIC_ERROR_RATE,
                            static_cast<double>(wrong) / static_cast<double>(count)}}};
}

Assessment AssessExact(const Comparison& comparison, bool flush_to_zero) {
  constexpr int64_t kStretch = 4096;
  const RawComparison raw = Raw(comparison);
  Occurrences wrong;
  for (int64_t begin = 0; begin < raw.count; begin += kStretch) {
    const int64_t end = std::min(begin + kStretch, raw.count);
    if (SameBytes(comparison, begin, end - begin)) continue;
    for (int64_t index = begin; index < end; ++index) {
      if (!IsExact(raw, index, flush_to_zero)) Merge({1, index}, wrong);
    }
  }
  Assessment assessment = RateExact(wrong.count, raw.count);
  if (assessment.passed()) return assessment;

  const DtypeInfo& dtype = *comparison.device.dtype;
  const int64_t first = wrong.first;
  if (!std::isfinite(raw.device.At(first)) || !std::isfinite(raw.baseline.At(first))) {
    assessment.cause = opjudge_v1_CAUSE_NON_FINITE;
  }
  assessment.reason = std::format("{} is {} but must be exactly {}; {} of {} values differ",
                                  comparison.Locate(first), comparison.device.Format(first, dtype),
                                  comparison.baseline.Format(first, dtype), wrong.count, raw.count);
  return assessment;
}

}  // namespace opjudge
