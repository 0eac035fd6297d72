#include "server/report/run_digest.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/status/status_macros.h"
#include "server/report/outputs.h"

namespace opjudge {
namespace {

constexpr size_t kMaxNameBytes = 400;

Share& ShareOf(Breakdown::Shares& shares, std::string_view name) {
  name = name.substr(0, kMaxNameBytes);
  if (const auto found = shares.find(name); found != shares.end()) return found->second;
  return shares[shares.size() < Breakdown::kMaxNames ? std::string(name) : "(others)"];
}

}  // namespace

absl::StatusOr<Summary> Summarize(
    Archive& archive, const Run& run,
    absl::FunctionRef<void(const Client&, const v1::Verdict&)> visit) {
  Summary summary(archive.source_flags());
  ABSL_RETURN_IF_ERROR(archive.ReadRun(
      run,
      [&](const Client& client, const v1::Verdict& verdict) {
        summary.AddVerdict(client.id, verdict);
        visit(client, verdict);
        return absl::OkStatus();
      },
      [&](const Client&, const v1::Account* account) {
        summary.AddClient(account);
        return absl::OkStatus();
      }));
  return summary;
}

void Share::Add(const v1::Verdict& verdict) {
  const v1::Status status = verdict.status();
  ++(status == v1::STATUS_PASS   ? passed
     : status == v1::STATUS_WARN ? warned
     : status == v1::STATUS_FAIL ? failed
                                 : skipped);
  largest_ratio = std::max(largest_ratio, LargestRatio(verdict).value_or(0));
}

void Share::Add(const Share& other) {
  passed += other.passed;
  warned += other.warned;
  failed += other.failed;
  skipped += other.skipped;
  largest_ratio = std::max(largest_ratio, other.largest_ratio);
}

void Breakdown::Add(const v1::Verdict& verdict) {
  Share call;
  call.Add(verdict);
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
  if (const std::optional<double> ratio = LargestRatio(verdict)) {
    const double bin = std::ceil((std::log10(*ratio) - kLeastDecade) * kBinsPerDecade) - 1;
    ++ratios[static_cast<size_t>(std::clamp<double>(bin, 0, kBins - 1))];
  }
}

}  // namespace opjudge
