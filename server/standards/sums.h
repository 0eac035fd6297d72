// What a pass over some of an output's values yields, and how such parts add up.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "server/standards/encoding.h"
#include "server/standards/portable.h"

namespace opjudge {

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
  // False if an operand was not, and the other fields then mean nothing; or if a sum overflowed.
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

// Some values and the index of the first, or -1.
struct Occurrences {
  int64_t count = 0;
  int64_t first = -1;
};

// The metrics of any subset of the values.
struct PartialMetrics {
  Sums sums{.max_overshoot = -HUGE_VAL};
  // The first value with the largest overshoot.
  int64_t worst = -1;
  Element worst_element;
  // The values whose error is not finite, and the sum of those errors: infinity or NaN.
  int64_t non_finite = 0;
  double non_finite_error = 0;
  Occurrences strays;
};

OPJUDGE_PORTABLE void Merge(const Magnitude& part, Magnitude& total) {
  total.max = std::max(total.max, part.max);
  total.sum_of_squares += part.sum_of_squares;
}

OPJUDGE_PORTABLE void Merge(const Sums& part, Sums& total) {
  total.max_overshoot = std::max(total.max_overshoot, part.max_overshoot);
  Merge(part.error, total.error);
  total.large_references += part.large_references;
  Merge(part.slack, total.slack);
  total.excess_squares += part.excess_squares;
  total.noise_squares += part.noise_squares;
  Merge(part.baseline_excess, total.baseline_excess);
  total.lean += part.lean;
  total.baseline_lean += part.baseline_lean;
  total.nonzero_references += part.nonzero_references;
}

OPJUDGE_PORTABLE void Merge(const Occurrences& part, Occurrences& total) {
  if (part.count > 0 && (total.count == 0 || part.first < total.first)) total.first = part.first;
  total.count += part.count;
}

OPJUDGE_PORTABLE void Merge(const PartialMetrics& part, PartialMetrics& total) {
  const bool tie = part.sums.max_overshoot == total.sums.max_overshoot;
  if (tie ? part.worst < total.worst : part.sums.max_overshoot > total.sums.max_overshoot) {
    total.worst = part.worst;
    total.worst_element = part.worst_element;
  }
  Merge(part.sums, total.sums);
  total.non_finite += part.non_finite;
  total.non_finite_error += part.non_finite_error;
  Merge(part.strays, total.strays);
}

}  // namespace opjudge
