// The calibrated standard for outputs that a healthy kernel gets slightly wrong.
#pragma once

#include "server/standards/assessment.h"
#include "server/standards/metrics.h"
#include "server/standards/tolerance.h"
#include "server/standards/values.h"

namespace opjudge {

// Tests the worst element, the RMS and the bias. `metrics` must come from `Measure` with the same
// comparison and tolerance; the comparison serves only to quote the worst element.
//
// A baseline or a spread can only widen the limits, so a pass without them is final.
Assessment AssessCalibrated(const Metrics& metrics, const Comparison& comparison,
                            const Tolerance& tolerance);

// The same without the reason, for which it would have to read the operands.
Assessment RateCalibrated(const Metrics& metrics, const DtypeInfo& dtype,
                          const Tolerance& tolerance);

}  // namespace opjudge
