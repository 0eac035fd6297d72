#include "server/replay/appeal.h"

#include <cmath>

#include "server/replay/factors.h"
#include "server/replay/overwrites.h"
#include "server/replay/ties.h"

namespace opjudge {
namespace {

// C++ leaves it undefined: x86 wraps or gives the lowest integer, and accelerators saturate.
Opinion ReviewCast(const Invocation& call, const Claim& claim, const at::Tensor& expected) {
  const c10::IValue& given = call.Argument(call.op.base_name == "copy" ? "src" : "self");
  const c10::ScalarType type = claim.tensor.scalar_type();
  if (!c10::isIntegralType(type, /*includeBool=*/false)) return {};
  const at::Tensor source =
      claim.item && given.isList() ? given.toListRef()[*claim.item].toTensor() : given.toTensor();
  if (!source.is_floating_point()) return {};
  const bool is_signed = c10::isSignedType(type);
  const double limit = std::ldexp(1, 8 * InfoOf(type).bytes - (is_signed ? 1 : 0));
  const at::Tensor whole = source.to(at::kDouble).trunc();
  const at::Tensor fits = whole.ge(is_signed ? -limit : 0).logical_and(whole.lt(limit));
  const bool right = All(claim.tensor.eq(expected).logical_or(fits.logical_not()));
  return {right ? Ruling::kRight : Ruling::kWrong};
}

}  // namespace

Opinion Review(const Invocation& call, const Claim& claim, const at::Tensor& expected) {
  switch (call.rule.ambiguity) {
    case Ambiguity::kTiesAlongDim:
      return ReviewTiesAlongDim(call, claim, expected);
    case Ambiguity::kTiesInWindow:
      return ReviewTiesInWindow(call, claim, expected);
    case Ambiguity::kDuplicateIndices:
      return ReviewOverwrites(call, claim, expected);
    case Ambiguity::kCastOutOfRange:
      return ReviewCast(call, claim, expected);
    case Ambiguity::kDeficientRank:
      return ReviewLeastSquares(call, claim);
    // Free factors are never compared, and the other results are unique.
    case Ambiguity::kFactors:
    case Ambiguity::kNone:
      break;
  }
  return {};
}

}  // namespace opjudge
