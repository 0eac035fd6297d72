// How the standards cite an output's values in their reasons.
#pragma once

#include <cstdint>
#include <format>
#include <string>

#include "server/standards/values.h"

namespace opjudge {

inline std::string Quote(const Comparison& comparison, int64_t index) {
  const DtypeInfo& dtype = *comparison.device.dtype;
  return std::format("{} is {} but should be {}", comparison.Locate(index),
                     comparison.device.Format(index, dtype),
                     comparison.reference.Format(index, dtype));
}

// For `count` values where NaN or infinity lies on one side only.
inline std::string DescribeStrays(const Comparison& comparison, int64_t first, int64_t count) {
  return std::format("{}; NaN or infinity is out of place in {} of {} values",
                     Quote(comparison, first), count, comparison.count());
}

}  // namespace opjudge
