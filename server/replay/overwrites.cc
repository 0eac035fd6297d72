#include "server/replay/overwrites.h"

#include <ATen/ops/arange.h>

#include <string_view>

#include "server/replay/ties.h"

namespace opjudge {
namespace {

// As many of one as of the other, in the same order.
struct Writes {
  at::Tensor targets;
  at::Tensor values;
};

// `positions` numbers the elements of the output.
Writes WritesOf(const Invocation& call, const at::Tensor& positions) {
  const std::string_view name = call.op.base_name;
  const auto tensor = [&](std::string_view argument) { return call.Argument(argument).toTensor(); };
  if (name.starts_with("max_unpool")) {
    return {FlattenSpace(call, positions).gather(-1, FlattenSpace(call, tensor("indices"))),
            tensor("self")};
  }
  if (call.Argument("indices").isList()) {
    const at::Tensor targets = positions.index(call.Argument("indices").toOptionalTensorList());
    at::Tensor values = tensor("values");
    while (values.dim() > targets.dim()) values = values.select(0, 0);
    return {targets, values.expand_as(targets)};
  }
  const at::Tensor index = tensor("index");
  if (name == "put") return {positions.take(index), tensor("source")};
  const int64_t dim = call.Argument("dim").toInt();
  if (name != "scatter") return {positions.index_select(dim, index), tensor("source")};
  at::Tensor values = tensor("src");
  for (int64_t each = 0; each < std::min(index.dim(), values.dim()); ++each) {
    values = values.narrow(each, 0, index.size(each));
  }
  return {positions.gather(dim, index), values.flatten().narrow(0, 0, index.numel())};
}

}  // namespace

Opinion ReviewOverwrites(const Invocation& call, const Claim& claim, const at::Tensor& expected) {
  if (call.kind == Kind::kAccumulating || call.Argument("value").isScalar()) return {};
  const Writes writes = WritesOf(call, at::arange(expected.numel()).view(expected.sizes()));
  const at::Tensor targets = writes.targets.flatten();
  const auto count = [&](const at::Tensor& hits) {
    return hits.bincount({}, expected.numel()).view(expected.sizes());
  };
  const at::Tensor unchanged = Same(claim.tensor, expected);
  if (!All(unchanged.logical_or(count(targets).gt(1)))) return {};
  const at::Tensor landed = Same(claim.tensor.take(targets), writes.values.flatten());
  return Require(unchanged.logical_or(count(targets.masked_select(landed)).gt(0)), claim.tensor,
                 "is none of the values written there");
}

}  // namespace opjudge
