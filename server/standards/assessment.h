// What a standard says of one output.
#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "proto/opjudge/v1/verdict.upb.h"

namespace opjudge {

struct Measurement {
  opjudge_v1_Metric metric;
  double value;
};

// What the calibrated tests have allowed an output as a whole.
struct PooledLimits {
  // On top of each value's own allowance.
  double slack = 0;
  double excess_norm = 0;
  double lean = 0;
  // The tests have left out values larger than this.
  double largest_size = HUGE_VAL;
};

struct Assessment {
  opjudge_v1_Cause cause = opjudge_v1_CAUSE_UNSPECIFIED;
  // Empty for a pass.
  std::string reason;
  std::vector<Measurement> measurements;
  PooledLimits limits;

  bool passed() const { return cause == opjudge_v1_CAUSE_UNSPECIFIED; }
};

}  // namespace opjudge
