#include "server/replay/parts.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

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

// Folds the metrics of one more part of an output into those of `earlier` parts of its size.
void Merge(const std::vector<Measurement>& part, int64_t earlier, std::vector<Measurement>& all) {
  for (const Measurement& now : part) {
    const auto then = std::ranges::find(all, now.metric, &Measurement::metric);
    if (then == all.end()) {
      all.push_back(now);
    } else if (now.metric == opjudge_v1_METRIC_RMSE) {
      const auto weight = static_cast<double>(earlier);
      then->value = std::hypot(std::sqrt(weight) * then->value, now.value) / std::sqrt(weight + 1);
    } else if (std::isnan(now.value) || now.value > then->value) {
      then->value = now.value;
    }
  }
}

// Gathers the verdicts on the pieces of a call into one.
class Pieces {
 public:
  Pieces(const Invocation& call, c10::function_ref<Verdict(const Invocation&)> attempt)
      : call_(call), attempt_(attempt), verdict_(NothingToCompare(call)) {}

  // Does nothing once the verdict is certain. A failure's reason begins with `where`.
  void Try(DecodedCall values, int64_t earlier, const std::string& where) {
    const bool idle = verdict_.cause == opjudge_v1_CAUSE_NOTHING_TO_COMPARE;
    if (verdict_.status != opjudge_v1_STATUS_PASS && !idle) return;
    Invocation piece(call_.op, call_.wire, std::move(values));
    piece.explains = call_.explains;
    Verdict found = attempt_(piece);
    for (size_t i = 0; i < piece.claims.size(); ++i) {
      const auto whole = std::ranges::find(call_.claims, piece.claims[i].index, &Claim::index);
      Merge(found.outputs[i].measurements, earlier,
            verdict_.outputs[whole - call_.claims.begin()].measurements);
    }
    for (Expectation& expectation : found.expectations) {
      // The trial may have judged a copy.
      const size_t index = expectation.claim.index;
      expectation.claim = *std::ranges::find(piece.claims, index, &Claim::index);
      if (Widen(*std::ranges::find(call_.claims, index, &Claim::index), expectation)) {
        verdict_.expectations.push_back(std::move(expectation));
      }
    }
    if (found.cause == opjudge_v1_CAUSE_NOTHING_TO_COMPARE && !idle) return;
    verdict_.status = found.status;
    verdict_.cause = found.cause;
    verdict_.reason = (found.status == opjudge_v1_STATUS_FAIL ? where : "") + found.reason;
  }

  const Verdict& verdict() const { return verdict_; }

 private:
  const Invocation& call_;
  const c10::function_ref<Verdict(const Invocation&)> attempt_;
  Verdict verdict_;
};

}  // namespace

Verdict TryInParts(const Invocation& call, c10::function_ref<Verdict(const Invocation&)> attempt) {
  const std::optional<Heads> heads = Heads::Of(call);
  const int64_t parts = heads ? CountParts(*heads) : 1;
  if (parts == 1) return attempt(call);

  Pieces pieces(call, attempt);
  for (int64_t part = 0; part < parts; ++part) {
    pieces.Try(heads->Cut(part, parts), part,
               "in the slice of " + heads->Describe(part, parts) + ": ");
  }
  if (std::optional<DecodedCall> rest = heads->Rest()) pieces.Try(*std::move(rest), 0, "");
  return pieces.verdict();
}

}  // namespace opjudge
