// One matrix product for each group, as in a mixture of experts.
#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>

#include <string>
#include <vector>

#include "server/bench_functions/arguments.h"
#include "server/bench_functions/ascend/product.h"
#include "server/bench_functions/bench_function.h"
#include "server/bench_functions/outputs.h"

namespace opjudge::bench::ascend {
namespace {

// Group i's tensor, of `rank` axes, from a list of one for each group or of one that stacks them.
// Undefined if the list is absent or empty.
at::Tensor OfGroup(const Call& call, std::string_view name, int64_t rank, int64_t i,
                   int64_t groups) {
  if (!call.Has(name)) return {};
  const c10::ArrayRef<c10::IValue> list = call[name].toListRef();
  if (list.empty()) return {};
  const at::Tensor& first = list.front().toTensor();
  if (std::ssize(list) == groups && first.dim() == rank) return list[i].toTensor();
  if (list.size() == 1 && first.dim() == rank + 1 && first.size(0) == groups) return first[i];
  throw NotCovered("per-block " + std::string(name) + ", or not one for each group");
}

// The values of group_type: which axis of x the groups divide.
enum class Split : std::int8_t { kNone = -1, kRows = 0, kInner = 2 };

Split SplitOf(const Call& call) {
  const int64_t type = IntegerOr(call, "group_type", 0);
  if (type != -1 && type != 0 && type != 2) throw NotCovered(Mode(call, "group_type"));
  const bool divides = call.Has("group_list") && call.Tensors("x").size() == 1;
  if (type == 2 && !divides) throw NotCovered("group_type 2 without one x and a group_list");
  return divides ? static_cast<Split>(type) : Split::kNone;
}

// The operands of each group. Rows past the last group belong to none.
std::vector<Product> Groups(const Call& call, Split split) {
  const std::vector<at::Tensor> xs = call.Tensors("x");
  const std::vector<at::Tensor> weights = call.Tensors("weight");
  const std::vector<at::Tensor> token_scales = call.Tensors("per_token_scale");
  std::vector<int64_t> bounds;
  if (split != Split::kNone) {
    bounds = GroupBounds(call, "group_list", xs.front().size(split == Split::kRows ? 0 : 1),
                         /*holds_sizes=*/IntegerOr(call, "group_list_type", 0) == 1);
  }
  const int64_t count = split == Split::kNone ? std::ssize(xs) : std::ssize(bounds) - 1;
  std::vector<Product> groups;
  for (int64_t i = 0; i < count; ++i) {
    const auto part = [&](const at::Tensor& whole, int64_t axis) {
      return whole.slice(axis, bounds[i], bounds[i + 1]);
    };
    Product& p = groups.emplace_back();
    p.x = split == Split::kNone ? xs[i] : part(xs.front(), split == Split::kRows ? 0 : 1);
    p.weight = split == Split::kInner && weights.size() == 1 ? part(weights.front(), 0)
                                                             : OfGroup(call, "weight", 2, i, count);
    p.bias = OfGroup(call, "bias", 1, i, count);
    p.scale = OfGroup(call, "scale", 1, i, count);
    p.token_scale = split == Split::kRows && token_scales.size() == 1
                        ? part(token_scales.front(), 0)
                        : OfGroup(call, "per_token_scale", 1, i, count);
  }
  if (groups.empty() || weights.empty()) throw NotCovered("no groups");
  return groups;
}

// (weight + antiquant_offset) antiquant_scale, for a float x and an int8 weight.
at::Tensor Dequantize(const Call& call, const at::Tensor& weight, int64_t i, int64_t groups) {
  if (weight.scalar_type() != at::kChar) throw NotCovered("a weight packed as int4");
  const at::Tensor scale = OfGroup(call, "antiquant_scale", 1, i, groups);
  const at::Tensor offset = OfGroup(call, "antiquant_offset", 1, i, groups);
  if (!scale.defined()) throw NotCovered("an int8 weight without antiquant_scale");
  const c10::ScalarType dtype = call.DtypeOf("x");
  return call.Round((offset.defined() ? call.Round(weight + offset, dtype) : weight) * scale,
                    dtype);
}

// One product for each group, in a list or joined into one tensor.
Outputs GroupedMatmul(const Call& call) {
  RejectIfUsed(call,
               {"offset", "activation_input", "activation_quant_scale", "activation_quant_offset",
                "x_dtype", "weight_dtype", "scale_dtype", "per_token_scale_dtype"});
  for (const auto& [name, last] :
       {std::pair("act_type", 0), std::pair("group_list_type", 1), std::pair("split_item", 3)}) {
    const int64_t mode = IntegerOr(call, name, 0);
    if (mode < 0 || mode > last) throw NotCovered(Mode(call, name));
  }
  const Split split = SplitOf(call);
  std::vector<Product> groups = Groups(call, split);
  const bool float_x = groups.front().x.is_floating_point();
  const c10::ScalarType dtype =
      float_x && !call.Has("output_dtype") ? call.DtypeOf("x") : DequantizedDtype(call);
  std::vector<at::Tensor> ys;
  for (Product p : groups) {
    if (!float_x || p.scale.defined() || p.token_scale.defined()) {
      RequireQuantized(p);
    } else if (!p.weight.is_floating_point()) {
      p.weight = Dequantize(call, p.weight, std::ssize(ys), std::ssize(groups));
    }
    ys.push_back(Multiply(call, p, dtype));
  }
  if (IntegerOr(call, "split_item", 0) < 2) return {{ys, dtype}};
  if (split == Split::kInner) return {{std::vector{at::stack(ys)}, dtype}};
  const at::Tensor joined = at::cat(ys);
  if (split == Split::kNone) return {{std::vector{joined}, dtype}};
  const at::Tensor padded = joined.new_zeros({call.Tensors("x").front().size(0), joined.size(1)});
  padded.narrow(0, 0, joined.size(0)).copy_(joined);
  return {{std::vector{padded}, dtype, RowsFrom(padded, joined.size(0))}};
}

// The two overloads differ only in the type of group_list.
std::string GroupedMatmulSchema(const std::string& name, const std::string& group_list) {
  return name +
         "(Tensor[] x, Tensor[] weight, *, Tensor[]? bias=None, Tensor[]? scale=None, "
         "Tensor[]? offset=None, Tensor[]? antiquant_scale=None, Tensor[]? antiquant_offset=None, "
         "Tensor[]? per_token_scale=None, " +
         group_list +
         "? group_list=None, Tensor[]? activation_input=None, "
         "Tensor[]? activation_quant_scale=None, Tensor[]? activation_quant_offset=None, "
         "int? split_item=0, int? group_type=None, int? group_list_type=0, int? act_type=0, "
         "int[]? tuning_config=None, int? output_dtype=None, int? x_dtype=None, "
         "int? weight_dtype=None, int? scale_dtype=None, int? per_token_scale_dtype=None) -> "
         "Tensor[]";
}

const std::string kGroupedByTensor = GroupedMatmulSchema("npu::npu_grouped_matmul", "Tensor");
const std::string kGroupedByList = GroupedMatmulSchema("npu::npu_grouped_matmul.List", "int[]");

const Registration kRegistered{{
    {kGroupedByTensor, GroupedMatmul, Arithmetic::kProduct},
    {kGroupedByList, GroupedMatmul, Arithmetic::kProduct},
}};

}  // namespace
}  // namespace opjudge::bench::ascend
