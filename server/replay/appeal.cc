#include "server/replay/appeal.h"

#include <ATen/ops/arange.h>

#include <string_view>

namespace opjudge {
namespace {

bool All(const at::Tensor& conditions) { return conditions.all().item<bool>(); }

at::Tensor Same(const at::Tensor& a, const at::Tensor& b) {
  return a.eq(b).logical_or(a.isnan().logical_and(b.isnan()));
}

at::Tensor Sorted(const at::Tensor& tensor, int64_t dim) { return std::get<0>(tensor.sort(dim)); }

bool InRange(const at::Tensor& indices, int64_t size) {
  return All(indices.ge(0).logical_and(indices.lt(size)));
}

// Each plane or volume as one row.
at::Tensor FlattenSpace(const Invocation& call, const at::Tensor& tensor) {
  return tensor.flatten(call.op.base_name.find("3d") == std::string_view::npos ? -2 : -3);
}

bool HoldsIndices(const Invocation& call, const Claim& claim) {
  if (claim.tensor.scalar_type() != at::kLong) return false;
  if (call.op.base_name.starts_with("arg")) return true;
  return claim.is_result ? claim.index == 1
                         : call.op.schema->arguments()[claim.index].name() == "indices";
}

Ruling JudgeTiesAlongDim(const Invocation& call, const Claim& claim, const at::Tensor& expected) {
  // Unsorted, the same values may come in any order.
  const bool any_order = call.FlagIs("sorted", false);
  const c10::IValue& given_dim = call.Argument("dim");
  const int64_t dim = given_dim.isInt() ? given_dim.toInt() : 0;
  if (!HoldsIndices(call, claim)) {
    const bool reordered = any_order && All(Same(Sorted(claim.tensor, dim), Sorted(expected, dim)));
    return reordered ? Ruling::kUndecided : Ruling::kWrong;
  }
  if (call.FlagIs("stable", true)) return Ruling::kWrong;

  at::Tensor input = call.arguments()[0].toTensor();
  if (!given_dim.isInt() || input.dim() == 0) input = input.flatten();
  const auto align = [&](const at::Tensor& indices) {
    if (indices.dim() > input.dim()) return indices.flatten();
    return indices.dim() < input.dim() ? indices.unsqueeze(dim) : indices;
  };
  const at::Tensor indices = align(claim.tensor);
  if (!InRange(indices, input.size(dim))) return Ruling::kWrong;
  const at::Tensor chosen = input.gather(dim, indices);
  const at::Tensor right = input.gather(dim, align(expected));
  if (!All(any_order ? Same(Sorted(chosen, dim), Sorted(right, dim)) : Same(chosen, right))) {
    return Ruling::kWrong;
  }
  // A running extreme cannot look ahead, and any other selection cannot take an element twice.
  const bool valid = call.op.base_name.starts_with("cum")
                         ? All(indices.movedim(dim, -1).le(at::arange(indices.size(dim))))
                         : All(Sorted(indices, dim).diff(1, dim).ne(0));
  return valid ? Ruling::kRight : Ruling::kWrong;
}

Ruling JudgeTiesInWindow(const Invocation& call, const Claim& claim, const at::Tensor& expected) {
  if (!HoldsIndices(call, claim)) return Ruling::kWrong;
  const at::Tensor input = FlattenSpace(call, call.arguments()[0].toTensor());
  const at::Tensor indices = FlattenSpace(call, claim.tensor);
  if (!InRange(indices, input.size(-1))) return Ruling::kWrong;
  // An equal value may still lie outside the window.
  return All(Same(input.gather(-1, indices), input.gather(-1, FlattenSpace(call, expected))))
             ? Ruling::kUndecided
             : Ruling::kWrong;
}

// Which of `positions`, the numbered elements of the output, each write goes to.
at::Tensor Targets(const Invocation& call, const at::Tensor& positions) {
  const std::string_view name = call.op.base_name;
  if (name.starts_with("max_unpool")) {
    return FlattenSpace(call, positions)
        .gather(-1, FlattenSpace(call, call.Argument("indices").toTensor()));
  }
  if (call.Argument("indices").isList()) {
    return positions.index(call.Argument("indices").toOptionalTensorList());
  }
  const at::Tensor& index = call.Argument("index").toTensor();
  if (name == "put") return positions.take(index);
  const int64_t dim = call.Argument("dim").toInt();
  return name == "scatter" ? positions.gather(dim, index) : positions.index_select(dim, index);
}

Ruling JudgeDuplicateIndices(const Invocation& call, const Claim& claim,
                             const at::Tensor& expected) {
  const bool reduces = call.FlagIs("accumulate", true) || call.Argument("reduce").isString();
  if (reduces || call.Argument("value").isScalar()) return Ruling::kWrong;
  const at::Tensor positions = at::arange(expected.numel()).view(expected.sizes());
  const at::Tensor writes = Targets(call, positions).flatten().bincount({}, expected.numel());
  const at::Tensor contested = writes.gt(1).view(expected.sizes());
  return All(Same(claim.tensor, expected).logical_or(contested)) ? Ruling::kUndecided
                                                                 : Ruling::kWrong;
}

}  // namespace

Ruling Appeal(const Invocation& call, const Claim& claim, const at::Tensor& expected) {
  switch (call.rule.ambiguity) {
    case Ambiguity::kTiesAlongDim:
      return JudgeTiesAlongDim(call, claim, expected);
    case Ambiguity::kTiesInWindow:
      return JudgeTiesInWindow(call, claim, expected);
    case Ambiguity::kDuplicateIndices:
      return JudgeDuplicateIndices(call, claim, expected);
    case Ambiguity::kUnchecked:
      return Ruling::kUndecided;
    case Ambiguity::kNone:
      break;
  }
  return Ruling::kWrong;
}

}  // namespace opjudge
