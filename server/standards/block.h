// The vectorised arithmetic of the metrics, on blocks of doubles that fit the first-level cache.
#pragma once

#include <array>
#include <cstdint>

#include "server/standards/sums.h"
#include "server/standards/values.h"

namespace opjudge {

inline constexpr int kBlockValues = 512;
struct alignas(64) Lane : std::array<double, kBlockValues> {};

struct Block {
  int count;
  bool has_baseline;
  bool has_spread;
  Lane device;
  Lane reference;
  Lane baseline;
  Lane spread;
  // Written by `SumBlock`: each value's excess less its slack, or -inf for a zero that is right.
  Lane overshoot;
};

// Converts `count` values from `begin` on, and pads them with zeros to a whole vector.
void LoadLane(const Values& values, int64_t begin, int count, Lane& lane);

Sums SumBlock(const BlockScales& scales, Block& block);

// What the zeros that pad `count` values add to their sums: the slack of a zero.
Sums SumPadding(const BlockScales& scales, int64_t count);

// Sums the `kBlockValues` values from `begin` on straight from the operands, which saves filling
// the lanes. Null if there is no such kernel for the comparison's dtypes.
using DirectSum = Sums (*)(const BlockScales& scales, const Comparison& comparison, int64_t begin,
                           Lane& overshoot);
DirectSum FindDirectSum(const Comparison& comparison);

}  // namespace opjudge
