// Matrix products: plain, quantised and grouped. g is the incoming gradient.
#include <ATen/ExpandUtils.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>

#include <string>
#include <vector>

#include "server/bench_functions/ascend/arguments.h"
#include "server/bench_functions/bench_function.h"

namespace opjudge::bench::ascend {
namespace {

constexpr double kLargestInt8 = 127;

// The operands of (x @ weight + integer bias) scale token_scale + float bias. The last three may be
// undefined.
struct Product {
  at::Tensor x;
  at::Tensor weight;
  at::Tensor bias;
  at::Tensor scale;
  at::Tensor token_scale;
};

at::Tensor Multiply(const Call& call, const Product& p, c10::ScalarType dtype) {
  // Float64 holds any sum that an int32 accumulator does, and a GPU has no integer matmul.
  const c10::ScalarType accumulator = p.x.is_floating_point() ? call.working_type() : at::kDouble;
  at::Tensor y = p.x.to(accumulator).matmul(p.weight.to(accumulator));
  if (p.bias.defined() && !p.bias.is_floating_point()) y = y + p.bias;
  y = y.to(call.working_type());
  if (p.scale.defined()) y = y * p.scale;
  if (p.token_scale.defined()) y = y * p.token_scale.unsqueeze(-1);
  if (p.bias.defined() && p.bias.is_floating_point()) y = call.Round(y, dtype) + p.bias;
  return y;
}

Outputs Linear(const Call& call) {
  const c10::ScalarType dtype = call.DtypeOf("input");
  const Product product = {call.Tensor("input"), call.Tensor("weight").t(), call.Tensor("bias")};
  return {{Multiply(call, product, dtype), dtype}};
}

// g @ weight and gᵀ @ input
Outputs LinearBackward(const Call& call) {
  const at::Tensor g = call.Tensor("grad");
  return {{g.mm(call.Tensor("weight")), call.DtypeOf("input")},
          {g.t().mm(call.Tensor("input")), call.DtypeOf("weight")}};
}

// The gradient `left @ right` of the operand `name`, summed over the axes along which that was
// broadcast. A device may leave some of them to autograd, and then the answer has its shape.
Output OperandGradient(const Call& call, std::size_t result, std::string_view name,
                       const at::Tensor& left, const at::Tensor& right) {
  const at::Tensor operand = call.Tensor(name);
  const at::Tensor claimed = call.Claimed(result);
  const c10::ScalarType dtype = call.DtypeOf(name);
  const bool reducible =
      claimed.defined() && at::is_expandable_to(operand.sizes(), claimed.sizes());
  const at::IntArrayRef shape = reducible ? claimed.sizes() : operand.sizes();
  if (operand.dim() <= 2 && c10::multiply_integers(shape) == operand.numel()) {
    // A device may round each matrix of the batch before it adds them. A few long products err as
    // much that way, and take far less memory.
    const int64_t parts = left.dim() > 2 || right.dim() > 2 ? 4 : 1;
    const std::vector<at::Tensor> lefts = left.mT().flatten(0, -2).tensor_split(parts);
    const std::vector<at::Tensor> rights = right.flatten(0, -2).tensor_split(parts);
    at::Tensor sum = call.Round(lefts[0].t().mm(rights[0]), dtype);
    for (int64_t part = 1; part < parts; ++part) {
      sum += call.Round(lefts[part].t().mm(rights[part]), dtype);
    }
    return {sum.reshape(shape), dtype};
  }
  at::Tensor each = call.Round(left.matmul(right), dtype);
  if (operand.dim() == 1) each = each.flatten(-2);
  while (each.dim() < std::ssize(shape)) each = each.unsqueeze(0);
  return {each.sum_to_size(at::is_expandable_to(shape, each.sizes()) ? shape : operand.sizes()),
          dtype};
}

// g @ otherᵀ and selfᵀ @ g. A vector is a row on the left and a column on the right.
Outputs MatmulBackward(const Call& call) {
  at::Tensor g = call.Tensor("grad");
  at::Tensor self = call.Tensor("self");
  at::Tensor other = call.Tensor("other");
  if (g.is_complex()) throw NotCovered("complex operands");
  if (other.dim() == 1) {
    other = other.unsqueeze(1);
    g = g.unsqueeze(-1);
  }
  if (self.dim() == 1) {
    self = self.unsqueeze(0);
    g = g.unsqueeze(-2);
  }
  const c10::List<bool> wanted = call["mask"].toBoolList();
  return {wanted.get(0) ? OperandGradient(call, 0, "self", g, other.mT()) : Output(),
          wanted.get(1) ? OperandGradient(call, 1, "other", self.mT(), g) : Output()};
}

// The dtype of a product of int8 matrices, which is int8 unless the call names another.
c10::ScalarType DequantizedDtype(const Call& call) {
  const c10::ScalarType dtype =
      call.Has("output_dtype") ? NumberedDtype(call, "output_dtype") : at::kChar;
  if (!c10::isFloatingType(dtype)) throw NotCovered("an integer output_dtype");
  return dtype;
}

void RequireQuantized(const Product& p) {
  if (p.x.scalar_type() != at::kChar || p.weight.scalar_type() != at::kChar) {
    throw NotCovered("quantised operands other than int8, such as int4");
  }
  if (!p.scale.defined()) throw NotCovered("int8 operands without a scale");
  if (!p.scale.is_floating_point()) throw NotCovered("a scale packed in int64");
  if (p.scale.dim() > 1 || (p.token_scale.defined() && p.token_scale.dim() > 1)) {
    throw NotCovered("per-block scales");
  }
}

Outputs QuantMatmul(const Call& call) {
  RejectIfUsed(call, {"offset", "x1_dtype", "x2_dtype", "pertoken_scale_dtype", "scale_dtype",
                      "group_sizes", "y_scale"});
  const Product product = {call.Tensor("x1"), call.Tensor("x2"), call.Tensor("bias"),
                           call.Tensor("scale"), call.Tensor("pertoken_scale")};
  RequireQuantized(product);
  const c10::ScalarType dtype = DequantizedDtype(call);
  return {{Multiply(call, product, dtype), dtype}};
}

// Where each group ends along an axis of `size`, after a leading 0.
std::vector<int64_t> GroupBounds(const c10::IValue& list, bool holds_sizes, int64_t size) {
  std::vector<int64_t> entries;
  if (list.isTensor()) {
    const at::Tensor values = list.toTensor().to(at::kCPU, at::kLong).contiguous();
    const int64_t* const first = values.const_data_ptr<int64_t>();
    entries.assign(first, first + values.numel());
  } else {
    entries = list.toIntVector();
  }
  std::vector<int64_t> bounds = {0};
  for (const int64_t entry : entries) {
    const int64_t origin = holds_sizes ? bounds.back() : 0;
    if (entry < bounds.back() - origin || entry > size - origin) {
      throw NotCovered("groups that are out of order or end past the input");
    }
    bounds.push_back(origin + entry);
  }
  return bounds;
}

at::Tensor RowNumbers(const at::Tensor& matrix) {
  return at::arange(matrix.size(0), matrix.options().dtype(at::kLong)).unsqueeze(1);
}

// With u = input smooth_scales and s = max |u| / 127 in each row: round(u / s), and s.
Outputs DynamicQuant(const Call& call) {
  if (call.Has("dst_type") && NumberedDtype(call, "dst_type") != at::kChar) {
    throw NotCovered(Mode(call, "dst_type"));
  }
  if (call.Real("dst_type_max") != 0) throw NotCovered("dst_type_max");
  if (call.Text("quant_mode") != "pertoken") {
    throw NotCovered("quant_mode " + std::string(call.Text("quant_mode")));
  }
  const at::Tensor x = call.Tensor("input");
  at::Tensor u = x;
  if (call.Has("smooth_scales") && call.Has("group_index")) {
    const at::Tensor rows = x.flatten(0, -2);
    const std::vector<int64_t> bounds = GroupBounds(call["group_index"], false, rows.size(0));
    // Rows past the last group stay zero, and so are not compared.
    u = rows.new_zeros(rows.sizes());
    for (int64_t i = 0; i + 1 < std::ssize(bounds); ++i) {
      u.slice(0, bounds[i], bounds[i + 1])
          .copy_(rows.slice(0, bounds[i], bounds[i + 1]) * call.Tensor("smooth_scales")[i]);
    }
    u = u.view(x.sizes());
  } else if (call.Has("smooth_scales")) {
    u = x * call.Tensor("smooth_scales");
  }
  const at::Tensor s = u.abs().amax(-1, /*keepdim=*/true) / kLargestInt8;
  const at::Tensor quotient = u / s;
  at::Tensor integers = quotient.round().nan_to_num(0, 0, 0).to(at::kChar);
  // The vendor's own tests allow the integers to be off by one.
  if (const at::Tensor claimed = ClaimedLike(call, 0, integers); claimed.defined()) {
    integers = claimed.where((claimed.to(at::kInt) - integers).abs().le(1), integers);
  }
  return {{integers, at::kChar, ~quotient.isfinite()},
          {s.squeeze(-1), AtLeastFloat(call.DtypeOf("input")), s.squeeze(-1).eq(0)}};
}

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
    bounds = GroupBounds(call["group_list"], IntegerOr(call, "group_list_type", 0) == 1,
                         xs.front().size(split == Split::kRows ? 0 : 1));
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
  return {{std::vector{padded}, dtype, RowNumbers(padded).ge(joined.size(0))}};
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
    {"npu::npu_linear(Tensor input, Tensor weight, Tensor? bias=None) -> Tensor", Linear,
     Arithmetic::kProduct},
    {"npu::npu_linear_backward(Tensor grad, Tensor input, Tensor weight) -> (Tensor, Tensor)",
     LinearBackward, Arithmetic::kProduct},
    {"aten::matmul_backward(Tensor grad, Tensor self, Tensor other, bool[2] mask) -> "
     "(Tensor, Tensor)",
     MatmulBackward, Arithmetic::kProduct},
    {"npu::npu_quant_matmul(Tensor x1, Tensor x2, Tensor scale, *, Tensor? offset=None, "
     "Tensor? pertoken_scale=None, Tensor? bias=None, int? output_dtype=None, int? x1_dtype=None, "
     "int? x2_dtype=None, int? pertoken_scale_dtype=None, int? scale_dtype=None, "
     "int[]? group_sizes=None, Tensor? y_scale=None) -> Tensor",
     QuantMatmul, Arithmetic::kProduct},
    {"npu::npu_dynamic_quant(Tensor input, *, Tensor? smooth_scales=None, "
     "Tensor? group_index=None, int? dst_type=None, str quant_mode=\"pertoken\", "
     "float dst_type_max=0.0) -> (Tensor, Tensor)",
     DynamicQuant, Arithmetic::kPointwise},
    {kGroupedByTensor, GroupedMatmul, Arithmetic::kProduct},
    {kGroupedByList, GroupedMatmul, Arithmetic::kProduct},
}};

}  // namespace
}  // namespace opjudge::bench::ascend
