#include "server/report/breakdown.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "common/text.h"
#include "server/report/outputs.h"

namespace opjudge {
namespace {

Share& ShareOf(Breakdown::Shares& shares, std::string_view name) {
  std::string shortened;
  if (name.size() > kShownNameBytes) name = shortened = Shorten(name, kShownNameBytes);
  if (const auto found = shares.find(name); found != shares.end()) return found->second;
  return shares[shares.size() < Breakdown::kMaxNames ? std::string(name) : "(others)"];
}

}  // namespace

void Share::Add(const Share& other) {
  counts.Add(other.counts);
  largest_ratio = std::max(largest_ratio, other.largest_ratio);
}

void Breakdown::Add(const v1::Verdict& verdict) {
  const std::optional<double> ratio = LargestRatio(verdict);
  Share call{.largest_ratio = ratio.value_or(0)};
  call.counts.Add(verdict);
  const v1::Origin& origin = verdict.origin();
  ShareOf(operators, origin.op()).Add(call);
  ShareOf(modules, origin.module()).Add(call);
  stretches[origin.step() - origin.step() % stretch_steps].Add(call);
  while (stretches.size() > kMaxStretches) {
    stretch_steps *= 2;
    for (const auto& [first, share] : std::exchange(stretches, {})) {
      stretches[first - first % stretch_steps].Add(share);
    }
  }
  if (ratio) {
    const double bin = std::ceil((std::log10(*ratio) - kLeastDecade) * kBinsPerDecade) - 1;
    ++ratios[static_cast<size_t>(std::clamp<double>(bin, 0, kBins - 1))];
  }
}

}  // namespace opjudge
