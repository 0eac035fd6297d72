// The calibrated and the exact standard as data: what each value of one output may be.
#pragma once

#include <span>

#include "server/standards/assessment.h"
#include "server/standards/tolerance.h"
#include "server/standards/values.h"

namespace opjudge {

// Each has room for the comparison's values, in their order.
struct Allowances {
  std::span<double> expected;
  // Infinite where any value will do.
  std::span<double> allowed;
  // Errors above these count toward a pooled limit. May be empty.
  std::span<double> thresholds;
};

// `assessment` is what `AssessCalibrated` has made of the same comparison and tolerance.
void FillCalibrated(const Comparison& comparison, const Tolerance& tolerance,
                    const Assessment& assessment, const Allowances& out);

// For the comparison of floats that `AssessExact` has failed.
void FillExact(const Comparison& comparison, bool flush_to_zero, const Allowances& out);

// Whether it has failed the test of this ratio.
bool Exceeds(const Assessment& assessment, opjudge_v1_Metric ratio);

}  // namespace opjudge
