// What reports read from a verdict's outputs.
#pragma once

#include <algorithm>
#include <optional>

#include "proto/opjudge/v1/verdict.pb.h"

namespace opjudge {

// Empty if there is none.
inline const v1::Output& FirstOutput(const v1::Verdict& verdict) {
  return verdict.outputs().empty() ? v1::Output::default_instance() : verdict.outputs(0);
}

// The largest of a call's errors over their allowances. Empty if it was not judged that way.
inline std::optional<double> LargestRatio(const v1::Verdict& verdict) {
  std::optional<double> largest;
  for (const v1::Output& output : verdict.outputs()) {
    for (int i = 0; i < std::min(output.metrics_size(), output.values_size()); ++i) {
      const v1::Metric metric = output.metrics(i);
      if (metric == v1::METRIC_WORST_RATIO || metric == v1::METRIC_RMS_RATIO ||
          metric == v1::METRIC_BIAS_RATIO) {
        largest = std::max(largest.value_or(0), output.values(i));
      }
    }
  }
  return largest;
}

}  // namespace opjudge
