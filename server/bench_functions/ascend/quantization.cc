// Quantising to int8, and the product of such matrices.
#include <string>
#include <vector>

#include "server/bench_functions/arguments.h"
#include "server/bench_functions/ascend/product.h"
#include "server/bench_functions/bench_function.h"
#include "server/bench_functions/outputs.h"

namespace opjudge::bench::ascend {
namespace {

constexpr double kLargestInt8 = 127;

// input smooth_scales, where each group of rows may have scales of its own.
at::Tensor Smoothed(const Call& call) {
  at::Tensor x = call.Tensor("input");
  if (!call.Has("smooth_scales")) return x;
  const at::Tensor scales = call.Tensor("smooth_scales");
  if (!call.Has("group_index")) return x * scales;
  const at::Tensor rows = x.flatten(0, -2);
  const std::vector<int64_t> bounds = GroupBounds(call, "group_index", rows.size(0));
  // Rows past the last group stay zero, and so are not compared.
  const at::Tensor smoothed = rows.new_zeros(rows.sizes());
  for (int64_t i = 0; i + 1 < std::ssize(bounds); ++i) {
    smoothed.slice(0, bounds[i], bounds[i + 1])
        .copy_(rows.slice(0, bounds[i], bounds[i + 1]) * scales[i]);
  }
  return smoothed.view(x.sizes());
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
  const at::Tensor u = Smoothed(call);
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

Outputs QuantMatmul(const Call& call) {
  RejectIfUsed(call, {"offset", "x1_dtype", "x2_dtype", "pertoken_scale_dtype", "scale_dtype",
                      "group_sizes", "y_scale"});
  const Product product = {call.Tensor("x1"), call.Tensor("x2"), call.Tensor("bias"),
                           call.Tensor("scale"), call.Tensor("pertoken_scale")};
  RequireQuantized(product);
  const c10::ScalarType dtype = DequantizedDtype(call);
  return {{Multiply(call, product, dtype), dtype}};
}

const Registration kRegistered{{
    {"npu::npu_quant_matmul(Tensor x1, Tensor x2, Tensor scale, *, Tensor? offset=None, "
     "Tensor? pertoken_scale=None, Tensor? bias=None, int? output_dtype=None, int? x1_dtype=None, "
     "int? x2_dtype=None, int? pertoken_scale_dtype=None, int? scale_dtype=None, "
     "int[]? group_sizes=None, Tensor? y_scale=None) -> Tensor",
     QuantMatmul, Arithmetic::kProduct},
    {"npu::npu_dynamic_quant(Tensor input, *, Tensor? smooth_scales=None, "
     "Tensor? group_index=None, int? dst_type=None, str quant_mode=\"pertoken\", "
     "float dst_type_max=0.0) -> (Tensor, Tensor)",
     DynamicQuant, Arithmetic::kPointwise},
}};

}  // namespace
}  // namespace opjudge::bench::ascend
