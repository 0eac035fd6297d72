// Rotary position embeddings: x cos + rot(x) sin, where rot turns pairs of features by 90 degrees.
#include <ATen/ops/cat.h>

#include <string>

#include "server/bench_functions/bench_function.h"

namespace opjudge::bench::ascend {
namespace {

// The last axis as [D / 2, 2].
at::Tensor Neighbors(const at::Tensor& x) { return x.unflatten(-1, {x.size(-1) / 2, 2}); }

// (a, b) becomes (-b, a). The mode says whether they are the last axis's halves, or neighbours.
at::Tensor Rotate(const at::Tensor& x, std::string_view mode) {
  if (x.size(-1) % 2 != 0) throw NotCovered("an odd number of features");
  if (mode == "interleave") return Rotate(Neighbors(x), "half").flatten(-2);
  if (mode != "half") throw NotCovered("rotary_mode " + std::string(mode));
  const int64_t half = x.size(-1) / 2;
  return at::cat({-x.narrow(-1, half, half), x.narrow(-1, 0, half)}, -1);
}

// A kernel may round both products before it adds them.
Output SumOfRounded(const Call& call, const at::Tensor& a, const at::Tensor& b,
                    c10::ScalarType dtype) {
  return {call.Round(a, dtype) + call.Round(b, dtype), dtype};
}

// x r1 + rot(x) r2, where a matrix may take the place of rot.
Outputs RotaryMul(const Call& call) {
  const at::Tensor x = call.Tensor("self");
  const c10::ScalarType dtype = call.DtypeOf("self");
  const at::Tensor rotated = call.Has("rotate") ? call.Round(x.matmul(call.Tensor("rotate")), dtype)
                                                : Rotate(x, call.Text("rotary_mode"));
  return {SumOfRounded(call, x * call.Tensor("r1"), rotated * call.Tensor("r2"), dtype)};
}

// dx = g r1 - rot(g r2), dr1 = Σ g x, dr2 = Σ g rot(x)
Outputs RotaryMulBackward(const Call& call) {
  const at::Tensor g = call.Tensor("grad");
  const at::Tensor r1 = call.Tensor("r1");
  const at::Tensor r2 = call.Tensor("r2");
  const std::string_view mode = call.Text("rotary_mode");
  const c10::ScalarType dtype = call.DtypeOf("self");
  const Output dx = SumOfRounded(call, g * r1, -Rotate(g * r2, mode), dtype);
  // The kernel is not even given x when the tables are constants.
  if (!call.RequiresGrad("r1") && !call.RequiresGrad("r2")) return {dx, {}, {}};
  const at::Tensor x = call.Tensor("self");
  return {dx,
          {call.Round(g * x, dtype).sum_to_size(r1.sizes()), call.DtypeOf("r1")},
          {call.Round(g * Rotate(x, mode), dtype).sum_to_size(r2.sizes()), call.DtypeOf("r2")}};
}

// q cos + rot(q) sin by halves, where q has x's even features and then its odd ones.
Outputs InterleaveRope(const Call& call) {
  const at::Tensor q = Neighbors(call.Tensor("x")).transpose(-1, -2).flatten(-2);
  return {SumOfRounded(call, q * call.Tensor("cos"), Rotate(q, "half") * call.Tensor("sin"),
                       call.DtypeOf("x"))};
}

const Registration kRegistered{{
    {"npu::npu_rotary_mul(Tensor self, Tensor r1, Tensor r2, str rotary_mode='half', "
     "Tensor? rotate=None) -> Tensor",
     RotaryMul, Arithmetic::kSum},
    {"npu::npu_rotary_mul_backward(Tensor grad, Tensor self, Tensor r1, Tensor r2, "
     "str rotary_mode='half') -> (Tensor, Tensor, Tensor)",
     RotaryMulBackward, Arithmetic::kSum},
    {"npu::npu_interleave_rope(Tensor x, Tensor cos, Tensor sin) -> Tensor", InterleaveRope,
     Arithmetic::kSum},
}};

}  // namespace
}  // namespace opjudge::bench::ascend
