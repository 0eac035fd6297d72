// Activations and dropout. σ is the sigmoid, and g the incoming gradient.
#include <ATen/ops/cat.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/gelu_backward.h>

#include <string>
#include <utility>

#include "server/bench_functions/bench_function.h"
#include "server/bench_functions/dropout_mask.h"

namespace opjudge::bench::ascend {
namespace {

constexpr double kFastGeluSlope = 1.702;

// The derivative of x σ(x).
at::Tensor SiluSlope(const at::Tensor& x) {
  const at::Tensor s = x.sigmoid();
  return s * (1 + x * (1 - s));
}

// x σ(1.702 x)
Outputs FastGelu(const Call& call) {
  const at::Tensor x = call.Tensor("self");
  return {{x * (kFastGeluSlope * x).sigmoid(), call.DtypeOf("self")}};
}

Outputs FastGeluBackward(const Call& call) {
  const at::Tensor slope = SiluSlope(kFastGeluSlope * call.Tensor("self"));
  return {{call.Tensor("grad") * slope, call.DtypeOf("self")}};
}

std::string_view Approximation(const Call& call) {
  const std::string_view name = call.Text("approximate");
  if (name != "none" && name != "tanh") throw NotCovered("approximate " + std::string(name));
  return name;
}

Outputs Gelu(const Call& call) {
  return {{at::gelu(call.Tensor("self"), Approximation(call)), call.DtypeOf("self")}};
}

Outputs GeluBackward(const Call& call) {
  return {{at::gelu_backward(call.Tensor("grad_output"), call.Tensor("self"), Approximation(call)),
           call.DtypeOf("self")}};
}

// t = tanh(ln(1 + eˣ)), which is 1 also where eˣ overflows.
at::Tensor MishGate(const at::Tensor& x) { return x.exp().log1p().tanh(); }

// x t
Outputs Mish(const Call& call) {
  const at::Tensor x = call.Tensor("self");
  return {{x * MishGate(x), call.DtypeOf("self")}};
}

// g (t + x (1 - t²) σ(x))
Outputs MishBackward(const Call& call) {
  const at::Tensor x = call.Tensor("input");
  const at::Tensor t = MishGate(x);
  return {{call.Tensor("grad") * (t + x * (1 - t.square()) * x.sigmoid()), call.DtypeOf("input")}};
}

std::pair<at::Tensor, at::Tensor> Halves(const Call& call) {
  const at::Tensor x = call.Tensor("self");
  const int64_t dim = call.Integer("dim");
  if (x.size(dim) % 2 != 0) throw NotCovered("an odd size along dim");
  const int64_t half = x.size(dim) / 2;
  return {x.narrow(dim, 0, half), x.narrow(dim, half, half)};
}

// silu(a) b, for the halves a and b.
Outputs Swiglu(const Call& call) {
  const auto [a, b] = Halves(call);
  const c10::ScalarType dtype = call.DtypeOf("self");
  return {{call.Round(a * a.sigmoid(), dtype) * b, dtype}};
}

// g b silu'(a) beside g silu(a).
Outputs SwigluBackward(const Call& call) {
  const auto [a, b] = Halves(call);
  const at::Tensor g = call.Tensor("grad_output");
  const c10::ScalarType dtype = call.DtypeOf("self");
  const at::Tensor da = call.Round(g * b, dtype) * SiluSlope(a);
  const at::Tensor db = g * call.Round(a * a.sigmoid(), dtype);
  return {{at::cat({da, db}, call.Integer("dim")), dtype}};
}

// A packed mask does not say in which order its bits are. This takes the reading that best explains
// where the device's result is zero.
at::Tensor UnpackMask(const Call& call, const at::Tensor& mask, const at::Tensor& g) {
  const std::vector<at::Tensor> readings = ReadDropoutMask(mask.cpu(), g.sizes());
  if (readings.empty()) return mask;
  const at::Tensor claimed = call.Claimed(0);
  at::Tensor best = readings.front();
  if (claimed.defined() && claimed.sizes() == g.sizes()) {
    const at::Tensor kept = claimed.ne(0).cpu();
    const at::Tensor telling = (g.ne(0) & g.isfinite()).cpu();
    const auto conflicts = [&](const at::Tensor& reading) {
      return (reading.ne(kept) & telling).sum().item<int64_t>();
    };
    for (const at::Tensor& reading : readings) {
      if (conflicts(reading) < conflicts(best)) best = reading;
    }
  }
  return best.to(g.device());
}

// g mask scale
Outputs DropoutBackward(const Call& call) {
  const at::Tensor g = call.Tensor("grad_output").to(call.working_type());
  at::Tensor mask = call.Tensor("mask");
  if (mask.scalar_type() == at::kByte) mask = UnpackMask(call, mask, g);
  const c10::ScalarType dtype =
      c10::promoteTypes(call.DtypeOf("grad_output"), call.DtypeOf("mask"));
  if (c10::isComplexType(dtype)) throw NotCovered("a complex gradient");
  return {{g * mask * call.Real("scale"), c10::isFloatingType(dtype) ? dtype : at::kFloat}};
}

const Registration kRegistered{{
    {"npu::npu_fast_gelu(Tensor self) -> Tensor", FastGelu, Arithmetic::kMath},
    {"npu::fast_gelu(Tensor self) -> Tensor", FastGelu, Arithmetic::kMath},
    {"npu::npu_fast_gelu_backward(Tensor grad, Tensor self) -> Tensor", FastGeluBackward,
     Arithmetic::kCancellingMath},
    {"npu::npu_gelu(Tensor self, *, str approximate='none') -> Tensor", Gelu,
     Arithmetic::kCancellingMath},
    {"npu::npu_gelu_backward(Tensor grad_output, Tensor self, *, str approximate='none') -> Tensor",
     GeluBackward, Arithmetic::kCancellingMath},
    {"npu::npu_mish(Tensor self) -> Tensor", Mish, Arithmetic::kCancellingMath},
    {"npu::npu_mish_backward(Tensor grad, Tensor input) -> Tensor", MishBackward,
     Arithmetic::kCancellingMath},
    {"npu::npu_swiglu(Tensor self, int dim=-1) -> Tensor", Swiglu, Arithmetic::kMath},
    {"npu::npu_swiglu_backward(Tensor grad_output, Tensor self, int dim=-1) -> Tensor",
     SwigluBackward, Arithmetic::kMath},
    {"aten::native_dropout_backward(Tensor grad_output, Tensor mask, float scale) -> Tensor",
     DropoutBackward, Arithmetic::kPointwise},
}};

}  // namespace
}  // namespace opjudge::bench::ascend
