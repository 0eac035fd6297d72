// One pass over an output, its reference and its baseline, which yields all that standards need.
#pragma once

#include <cstdint>

#include "server/standards/block.h"
#include "server/standards/survey.h"
#include "server/standards/tolerance.h"
#include "server/standards/values.h"

namespace opjudge {

struct Metrics {
  // Over the values that are finite in both the device's output and the reference.
  Sums sums;
  int64_t finite_values = 0;
  // The value with the largest overshoot, or -1 if all are zeros or not finite.
  int64_t worst = -1;
  Element worst_element;

  // Values where NaN or infinity lies on one side only, with nothing to excuse it.
  int64_t stray_non_finite = 0;
  int64_t first_stray = -1;

  // With msprobe's formulas.
  double max_abs_err = 0;
  double rmse = 0;
};

// The device's output must be of a float or complex dtype, and the reference present. The same
// pass fills `survey`, if there is one.
Metrics Measure(const Comparison& comparison, const Tolerance& tolerance, Survey* survey = nullptr);

// Fills `survey` alone, for an output of any dtype.
void Measure(const Comparison& comparison, Survey& survey);

// For kernels that make the pass elsewhere: what it needs, and the metrics of its `count` values.
BlockScales ScalesFor(const DtypeInfo& dtype, const Tolerance& tolerance);
Metrics Conclude(const PartialMetrics& whole, int64_t count);

}  // namespace opjudge
