// What a standard says of one output.
#pragma once

#include <string>
#include <vector>

#include "proto/opjudge/v1/verdict.upb.h"

namespace opjudge {

struct Measurement {
  opjudge_v1_Metric metric;
  double value;
};

struct Assessment {
  opjudge_v1_Cause cause = opjudge_v1_CAUSE_UNSPECIFIED;
  // Empty for a pass.
  std::string reason;
  std::vector<Measurement> measurements;

  bool passed() const { return cause == opjudge_v1_CAUSE_UNSPECIFIED; }
};

}  // namespace opjudge
