#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "proto/opjudge/v1/verdict.pb.h"
#include "server/sink/counts.h"

namespace opjudge {

// The verdicts of one operator, module or stretch of steps.
struct Share {
  void Add(const Share& other);

  Counts counts;
  double largest_ratio = 0;
};

// A run's verdicts by operator, module, step and ratio, in bounded memory.
struct Breakdown {
  // Names past this many are counted together.
  static constexpr size_t kMaxNames = 20'000;
  static constexpr size_t kMaxStretches = 1000;
  // The first and the last bin have no outer edge.
  static constexpr int kBinsPerDecade = 4;
  static constexpr int kLeastDecade = -4;
  static constexpr int kBins = 10 * kBinsPerDecade;

  using Shares = std::map<std::string, Share, std::less<>>;

  void Add(const v1::Verdict& verdict);

  Shares operators;
  Shares modules;
  // By their first step. They grow longer as the run does.
  std::map<uint64_t, Share> stretches;
  uint64_t stretch_steps = 1;
  // Each includes its upper edge, so a ratio of 1 is on the passing side.
  std::array<uint64_t, kBins> ratios{};
};

}  // namespace opjudge
