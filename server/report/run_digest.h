// A stored run, summed up in one pass and in memory that does not grow with it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/report/summary.h"
#include "server/sink/archive.h"

namespace opjudge {

// `visit` sees each verdict on the way.
absl::StatusOr<Summary> Summarize(
    Archive& archive, const Run& run,
    absl::FunctionRef<void(const Client&, const v1::Verdict&)> visit = [](auto&&...) {});

// The verdicts of one operator, module or stretch of steps.
struct Share {
  void Add(const v1::Verdict& verdict);
  void Add(const Share& other);

  uint64_t passed = 0;
  uint64_t warned = 0;
  uint64_t failed = 0;
  uint64_t skipped = 0;
  double largest_ratio = 0;
};

// A run's verdicts by operator, module, step and ratio.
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
