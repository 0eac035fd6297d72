#pragma once

namespace opjudge {

// An error may be this many times the noise, which is a typical error and not a bound.
inline constexpr double kNoiseMargin = 3;
// Clear of a tie, which a healthy kernel may break either way.
inline constexpr double kMisroundedSteps = 0.55;

// How wrong a healthy kernel may be, in terms that do not depend on the scale of the data.
struct Tolerance {
  // Rounding steps of the output's dtype. Correct rounding takes 0.5.
  double steps = 1;
  // The relative error that the kernel's working precision adds before the output is rounded.
  double noise = 0;
  // Each element mixes many inputs. A small one may then be as far off as a typical one, and the
  // order of the terms decides between NaN and infinity. This hides faults in elements that are
  // far smaller than the rest.
  bool accumulates = false;
  // Errors may lean toward or away from zero. This hides truncation.
  bool allow_bias = false;
  // A subnormal result may be zero.
  bool flush_to_zero = false;
};

}  // namespace opjudge
