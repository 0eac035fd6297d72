// Matrix products of scaled 8-bit floats, and of groups.
#include <vector>

#include "server/bench_functions/arguments.h"
#include "server/bench_functions/bench_function.h"
#include "server/bench_functions/outputs.h"

namespace opjudge::bench::cuda {
namespace {

// Scales for blocks have narrower dtypes, or other shapes.
void RequireWideScales(const Call& call) {
  if (call.DtypeOf("scale_a") != at::kFloat || call.DtypeOf("scale_b") != at::kFloat) {
    throw NotCovered("block-wise scales");
  }
}

// One scale for the whole matrix, or one for each row of `self` or column of `mat2`.
at::Tensor ScaleOf(const Call& call, std::string_view name, at::IntArrayRef sizes) {
  at::Tensor scale = call.Tensor(name);
  if (scale.numel() == 1) return scale.squeeze();
  if (scale.sizes() != sizes) throw NotCovered("block-wise scales");
  return scale;
}

// (self mat2) scale_a scale_b + bias
Outputs ScaledProduct(const Call& call) {
  RequireWideScales(call);
  const c10::ScalarType dtype = call.DtypeOf(call.Has("out_dtype") ? "out_dtype" : "self");
  // Wider outputs ignore it.
  if (call.Has("scale_result") && c10::isFloat8Type(dtype)) {
    throw NotCovered("scale_result with an 8-bit output");
  }
  const at::Tensor a = call.Tensor("self");
  const at::Tensor b = call.Tensor("mat2");
  const at::Tensor scale =
      ScaleOf(call, "scale_a", {a.size(0), 1}) * ScaleOf(call, "scale_b", {1, b.size(1)});
  const at::Tensor y = a.mm(b) * scale;
  return {{call.Has("bias") ? y + call.Tensor("bias") : y, dtype}};
}

std::vector<int64_t> Boundaries(const Call& call, int64_t size) {
  if (!call.Has("offs")) throw NotCovered("a 2-d operand without offs");
  return GroupBounds(call, "offs", size);
}

// Each group of rows has a matrix of its own. Nothing writes the rows past the last offset.
Output ByRows(const Call& call, const at::Tensor& rows, const at::Tensor& matrices) {
  const std::vector<int64_t> bounds = Boundaries(call, rows.size(0));
  if (std::ssize(bounds) != matrices.size(0) + 1) throw NotCovered("not one offset a matrix");
  const at::Tensor y = rows.new_zeros({rows.size(0), matrices.size(2)});
  for (int64_t group = 0; group < matrices.size(0); ++group) {
    const auto part = [&](const at::Tensor& t) {
      return t.slice(0, bounds[group], bounds[group + 1]);
    };
    part(y).copy_(part(rows).mm(matrices[group]));
  }
  return {.value = y, .opaque_where = RowsFrom(y, bounds.back())};
}

// Each group is a stretch of the summed dimension, as in the gradient of experts' weights.
at::Tensor ByTerms(const Call& call, const at::Tensor& a, const at::Tensor& b) {
  const std::vector<int64_t> bounds = Boundaries(call, a.size(1));
  const at::Tensor y = a.new_zeros({std::ssize(bounds) - 1, a.size(0), b.size(1)});
  for (int64_t group = 0; group < y.size(0); ++group) {
    const int64_t begin = bounds[group];
    const int64_t end = bounds[group + 1];
    y[group].copy_(a.slice(1, begin, end).mm(b.slice(0, begin, end)));
  }
  return y;
}

Output Grouped(const Call& call, const at::Tensor& a, const at::Tensor& b) {
  if (call.Has("bias")) throw NotCovered("a bias");
  if (a.dim() == 3 && b.dim() == 3) return {a.bmm(b)};
  if (a.dim() == 2 && b.dim() == 2) return {ByTerms(call, a, b)};
  if (a.dim() == 2) return ByRows(call, a, b);
  const Output transposed = ByRows(call, b.t(), a.mT());
  return {.value = transposed.value.toTensor().t(), .opaque_where = transposed.opaque_where.t()};
}

Outputs GroupedProduct(const Call& call) {
  Output y = Grouped(call, call.Tensor("self"), call.Tensor("mat2"));
  y.dtype = call.DtypeOf(call.Has("out_dtype") ? "out_dtype" : "self");
  return {y};
}

Outputs ScaledGroupedProduct(const Call& call) {
  RequireWideScales(call);
  if (call.Has("scale_result")) throw NotCovered("scale_result");
  const at::Tensor a = call.Tensor("self");
  const at::Tensor b = call.Tensor("mat2");
  const at::Tensor row_scales = call.Tensor("scale_a");
  const at::Tensor column_scales = call.Tensor("scale_b");
  if (row_scales.dim() != a.dim() - 1 || column_scales.dim() != b.dim() - 1) {
    throw NotCovered("block-wise scales");
  }
  Output y;
  if (a.dim() == 2 && b.dim() == 2) {
    // All groups share the rows and columns, so their scales lie one group after another.
    y.value = Grouped(call, a, b).value.toTensor() * row_scales.reshape({-1, a.size(0), 1}) *
              column_scales.reshape({-1, 1, b.size(1)});
  } else {
    y = Grouped(call, a * row_scales.unsqueeze(-1), b * column_scales.unsqueeze(-2));
  }
  y.dtype = call.Has("out_dtype") ? call.DtypeOf("out_dtype") : at::kBFloat16;
  return {y};
}

const Registration kRegistered{{
    {"aten::_scaled_mm(Tensor self, Tensor mat2, Tensor scale_a, Tensor scale_b, "
     "Tensor? bias=None, Tensor? scale_result=None, ScalarType? out_dtype=None, "
     "bool use_fast_accum=False) -> Tensor",
     ScaledProduct, Arithmetic::kProduct},
    {"aten::_grouped_mm(Tensor self, Tensor mat2, Tensor? offs=None, Tensor? bias=None, "
     "ScalarType? out_dtype=None) -> Tensor",
     GroupedProduct, Arithmetic::kProduct},
    {"aten::_scaled_grouped_mm(Tensor self, Tensor mat2, Tensor scale_a, Tensor scale_b, "
     "Tensor? offs=None, Tensor? bias=None, Tensor? scale_result=None, ScalarType? out_dtype=None, "
     "bool use_fast_accum=False) -> Tensor",
     ScaledGroupedProduct, Arithmetic::kProduct},
}};

}  // namespace
}  // namespace opjudge::bench::cuda
