#include "server/report/overflows.h"

#include <algorithm>
#include <utility>

#include "common/loss_scaling.h"
#include "server/report/names.h"
#include "server/report/outputs.h"
#include "server/report/position.h"

namespace opjudge {
namespace {

constexpr size_t kMaxGroups = 2048;

auto SortKey(const FirstOverflow& call) {
  return std::pair(PositionOf(call.origin), std::string_view(call.id));
}

}  // namespace

std::string_view FirstOverflow::Explanation() const {
  switch (kind) {
    case v1::OVERFLOW_KERNEL:
      return "the reference does not overflow, so this is the kernel's doing";
    case v1::OVERFLOW_OUT_OF_RANGE:
      return "the reference overflows too, so this is the model's doing: its values outgrow the "
             "dtype";
    case v1::OVERFLOW_UNDEFINED:
      return "the reference overflows too, so this is the model's doing: no precision would help";
    case v1::OVERFLOW_MASKED:
      return "the reference overflows too, so this is the model's doing: -inf in an input, such "
             "as a mask, turns into NaN or +inf";
    default:
      return "the call has no reference, so this may be the model's doing or the kernel's";
  }
}

void Overflows::Add(std::string_view client, const v1::Verdict& verdict) {
  const v1::Origin& origin = verdict.origin();
  // A run that is still going has no tallies yet.
  scales_loss_ |= IsLossScaling(origin.op());
  const v1::Overflow kind = verdict.overflow();
  if (kind == v1::OVERFLOW_UNSPECIFIED) return;
  const bool may_probe = origin.phase() == v1::PHASE_BACKWARD && kind != v1::OVERFLOW_KERNEL &&
                         kind != v1::OVERFLOW_UNDEFINED;
  const std::tuple key(origin.op(), kind, may_probe);
  if (firsts_.size() >= kMaxGroups && !firsts_.contains(key)) return;
  FirstOverflow& first = firsts_[key];
  FirstOverflow call{CallId(client, origin.sequence()), origin, FirstOutput(verdict).dtype(), kind,
                     first.count};
  if (first.count == 0 || SortKey(call) < SortKey(first)) first = std::move(call);
  ++first.count;
}

std::vector<FirstOverflow> Overflows::Firsts() const {
  std::vector<FirstOverflow> firsts;
  for (const auto& [key, first] : firsts_) {
    if (!scales_loss_ || !std::get<bool>(key)) firsts.push_back(first);
  }
  std::ranges::sort(firsts, {}, SortKey);
  return firsts;
}

}  // namespace opjudge
