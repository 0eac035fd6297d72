// The vectorised arithmetic of the metrics, on blocks of doubles that fit the first-level cache.
#pragma once

#include <array>
#include <cstdint>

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
  // Written by `SumBlock`: each value's excess less its slack.
  Lane overshoot;
};

struct BlockScales {
  // A rounding step is `step_ratio` times the reference's power of two, and at least `min_step`.
  double step_ratio;
  double min_step;
  double slack_steps;
  double noise;
  // References from here on are masks rather than results, and would drown every sum.
  double sentinel;
  // msprobe's RMSE leaves out references up to here.
  double small;
};

// A size and its distribution over the values.
struct Magnitude {
  double max = 0;
  double sum_of_squares = 0;
};

// An error's "excess" is the part that correct rounding does not explain, and a value's "slack" is
// the excess that it is allowed on its own account.
struct Sums {
  // False if an operand was not; the other fields then mean nothing.
  bool finite = true;
  double max_overshoot = 0;
  Magnitude error;  // its squares, like `large_references`, over references that are not small
  int64_t large_references = 0;
  Magnitude slack;
  double excess_squares = 0;
  double noise_squares = 0;
  Magnitude baseline_excess;
  // Values rounded the wrong way toward zero, less those rounded the wrong way away from it.
  int64_t lean = 0;
  int64_t baseline_lean = 0;
  int64_t nonzero_references = 0;
};

// Converts `count` values from `begin` on, and pads them with zeros to a whole vector.
void LoadLane(const Values& values, int64_t begin, int count, Lane& lane);

Sums SumBlock(const BlockScales& scales, Block& block);

}  // namespace opjudge
