// Tests of draws against their law. All use bounds that hold at any sample size, not
// approximations.
#pragma once

#include <optional>
#include <string>

#include "server/replay/random_law.h"

namespace opjudge {

// A healthy kernel fails one test less than once in e^32, about 10^14. A call takes about a hundred
// tests, so a million calls raise an alarm less than once in 10^5 runs.
inline constexpr double kSurprise = 32;

struct DrawFindings {
  std::optional<std::string> fault;
  // A lower bound on minus the log of the chance to draw these very numbers again.
  double information = 0;
};

DrawFindings TestDraws(const Law& law);

}  // namespace opjudge
