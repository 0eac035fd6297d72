#pragma once

#include <compare>
#include <cstdint>
#include <limits>

#include "proto/opjudge/v1/call.pb.h"

namespace opjudge {

// Orders calls by when the job made them, whatever the order in which their verdicts come.
struct CallPosition {
  uint64_t step = std::numeric_limits<uint64_t>::max();
  uint64_t sequence = std::numeric_limits<uint64_t>::max();
  uint32_t rank = std::numeric_limits<uint32_t>::max();

  auto operator<=>(const CallPosition&) const = default;
};

inline CallPosition PositionOf(const v1::Origin& origin) {
  return {origin.step(), origin.sequence(), origin.rank()};
}

}  // namespace opjudge
