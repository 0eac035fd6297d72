// One matrix product as torch_npu's operators form it, plain or quantised.
#pragma once

#include "server/bench_functions/arguments.h"
#include "server/bench_functions/bench_function.h"

namespace opjudge::bench::ascend {

// The operands of (x @ weight + integer bias) scale token_scale + float bias. The last three may be
// undefined.
struct Product {
  at::Tensor x;
  at::Tensor weight;
  at::Tensor bias;
  at::Tensor scale;
  at::Tensor token_scale;
};

inline at::Tensor Multiply(const Call& call, const Product& p, c10::ScalarType dtype) {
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

// The dtype of a product of int8 matrices, which is int8 unless the call names another.
inline c10::ScalarType DequantizedDtype(const Call& call) {
  const c10::ScalarType dtype =
      call.Has("output_dtype") ? NumberedDtype(call, "output_dtype") : at::kChar;
  if (!c10::isFloatingType(dtype)) throw NotCovered("an integer output_dtype");
  return dtype;
}

inline void RequireQuantized(const Product& p) {
  if (p.x.scalar_type() != at::kChar || p.weight.scalar_type() != at::kChar) {
    throw NotCovered("quantised operands other than int8, such as int4");
  }
  if (!p.scale.defined()) throw NotCovered("int8 operands without a scale");
  if (!p.scale.is_floating_point()) throw NotCovered("a scale packed in int64");
  if (p.scale.dim() > 1 || (p.token_scale.defined() && p.token_scale.dim() > 1)) {
    throw NotCovered("per-block scales");
  }
}

}  // namespace opjudge::bench::ascend
