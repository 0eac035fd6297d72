#include "server/replay/parts.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "server/replay/claims.h"
#include "server/replay/heads.h"

namespace opjudge {
namespace {

// Of a query: one head of 128 at 8,192 tokens.
constexpr int64_t kPartElements = int64_t{1} << 20;

int64_t CountParts(const Heads& heads) {
  int64_t parts =
      std::min((heads.CountElements() + kPartElements - 1) / kPartElements, heads.groups());
  while (heads.groups() % parts != 0) ++parts;
  return parts;
}

// Folds the metrics of `earlier` parts of equal size into those of one more.
void MergeMetrics(const std::vector<OutputReport>& before, int64_t earlier,
                  std::vector<OutputReport>& outputs) {
  for (size_t i = 0; i < std::min(before.size(), outputs.size()); ++i) {
    for (Measurement& now : outputs[i].measurements) {
      const auto then = std::ranges::find(before[i].measurements, now.metric, &Measurement::metric);
      if (then == before[i].measurements.end()) continue;
      if (now.metric == opjudge_v1_METRIC_RMSE) {
        const auto weight = static_cast<double>(earlier);
        now.value = std::hypot(std::sqrt(weight) * then->value, now.value) / std::sqrt(weight + 1);
      } else if (std::isnan(then->value) || then->value > now.value) {
        now.value = then->value;
      }
    }
  }
}

}  // namespace

Verdict TryInParts(const Invocation& call, c10::function_ref<Verdict(const Invocation&)> attempt) {
  const std::optional<Heads> heads = Heads::Of(call);
  const int64_t parts = heads ? CountParts(*heads) : 1;
  if (parts == 1) return attempt(call);

  Verdict verdict{opjudge_v1_STATUS_PASS};
  for (int64_t part = 0; part < parts && verdict.status == opjudge_v1_STATUS_PASS; ++part) {
    Verdict next = attempt(Invocation(call.op, call.wire, heads->Cut(part, parts)));
    MergeMetrics(verdict.outputs, part, next.outputs);
    if (next.status == opjudge_v1_STATUS_FAIL) {
      next.reason = "in the slice of " + heads->Describe(part, parts) + ": " + next.reason;
    }
    verdict = std::move(next);
  }
  const std::vector<Claim> claims = CollectClaims(call);
  for (size_t i = 0; i < std::min(claims.size(), verdict.outputs.size()); ++i) {
    verdict.outputs[i].shape = claims[i].tensor.sizes().vec();
  }
  return verdict;
}

}  // namespace opjudge
