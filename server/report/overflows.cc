#include "server/report/overflows.h"

#include <tuple>

#include "common/loss_scaling.h"
#include "server/report/names.h"
#include "server/report/outputs.h"

namespace opjudge {
namespace {

void Merge(const FirstOverflow& other, FirstOverflow& first) {
  const auto position = [](const FirstOverflow& call) {
    return std::tuple(call.count == 0, call.origin.step(), call.origin.sequence(),
                      call.origin.rank(), std::string_view(call.id));
  };
  const uint64_t count = first.count + other.count;
  if (position(other) < position(first)) first = other;
  first.count = count;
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
             "as a mask, turns into NaN";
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
  Merge({CallId(client, origin.sequence()), origin, FirstOutput(verdict).dtype(), kind, 1},
        may_probe ? probes_ : others_);
}

std::optional<FirstOverflow> Overflows::First() const {
  FirstOverflow first = others_;
  if (!scales_loss_) Merge(probes_, first);
  return first.count > 0 ? std::optional(first) : std::nullopt;
}

}  // namespace opjudge
