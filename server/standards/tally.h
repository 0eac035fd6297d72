// The vectorised arithmetic behind msprobe's and CANN's metrics, on the blocks of block.h.
#pragma once

#include <array>
#include <cstdint>

#include "common/dtype.h"
#include "server/standards/block.h"

namespace opjudge {

inline constexpr std::array kDualLimits = {0.01, 0.001, 0.0001};

// Where a standard draws its lines. References up to `small` are judged by their absolute error.
struct Thresholds {
  // The output's dtype, and the one that references are rounded to for the error balance.
  const DtypeInfo* dtype;
  const DtypeInfo* rounded_to;
  // Added to the reference that a relative error is divided by.
  double epsilon;
  // An error of fewer rounding steps counts as rounding.
  double forgiven_steps = 0;
  double ulp_limit;
  // The benchmark's.
  double small;
  double atol;
  // The absolute threshold's.
  double absolute_small;
  double absolute_atol;
  double absolute_rtol;
};

// The terms of a cosine, with each vector divided by its largest magnitude so that none overflows.
struct Angle {
  void Add(const Angle& part);
  // NaN if either vector is zero.
  double Cosine() const;

  double max_output = 0;
  double max_reference = 0;
  double product = 0;
  double output_squares = 0;
  double reference_squares = 0;
};

// Counts are doubles, as they only ever become rates.
struct Tally {
  void Add(const Tally& part);

  Angle angle;
  double max_error = 0;
  // These leave out the errors that count as rounding.
  double max_unforgiven_error = 0;
  std::array<double, kDualLimits.size()> dual_misses{};

  double unequal = 0;
  // Than the rounded reference.
  double above = 0;
  double below = 0;

  double max_ulp = 0;
  double ulp_sum = 0;
  double over_ulp_limit = 0;

  double values = 0;
  double small = 0;
  double small_errors = 0;
  // Over the other references.
  double max_relative_error = 0;
  double relative_error_sum = 0;
  double error_squares = 0;
  double reference_squares = 0;

  double absolute_small = 0;
  double over_atol = 0;
  double over_rtol = 0;
};

// The largest magnitude among the first `count` values, or NaN if one is not finite.
double MaxMagnitude(const Lane& lane, int count);

// The first `count` values must be finite.
Tally TallyBlock(const Thresholds& thresholds, const Lane& output, const Lane& reference,
                 int count);

}  // namespace opjudge
