// The standard for outputs that have one right value.
#pragma once

#include "server/standards/assessment.h"
#include "server/standards/values.h"

namespace opjudge {

// Each value must equal the baseline's, which has the device's dtype; NaN equals NaN, and -0 equals
// 0. If the comparison has a reference, a nearest neighbour of the reference is right too.
Assessment AssessExact(const Comparison& comparison, bool flush_to_zero);

// What can be said without reading the operands, when `wrong` of `count` values differ.
Assessment RateExact(int64_t wrong, int64_t count);

}  // namespace opjudge
