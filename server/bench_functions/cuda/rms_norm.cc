// PyTorch's fused RMS norm, which rounds nothing before its outputs.
#include "server/bench_functions/rms_norm.h"

#include <cfloat>

#include "server/bench_functions/bench_function.h"
#include "server/bench_functions/outputs.h"

namespace opjudge::bench::cuda {
namespace {

int64_t Axes(const Call& call) { return std::ssize(call.Integers("normalized_shape")); }

Outputs FusedRmsNorm(const Call& call) {
  const c10::ScalarType wide = AtLeastFloat(call.DtypeOf("input"));
  const double default_eps = wide == at::kDouble ? DBL_EPSILON : FLT_EPSILON;
  const auto [y, rstd] = RmsNorm(call, call.Tensor("input"), call.Tensor("weight"), Axes(call),
                                 call.Has("eps") ? call.Real("eps") : default_eps, wide);
  return {{y, call.DtypeOf("input")}, {rstd, wide}};
}

Outputs FusedRmsNormBackward(const Call& call) {
  const c10::ScalarType dtype = call.DtypeOf("input");
  const at::Tensor x = call.Tensor("input");
  at::Tensor rstd = call.Tensor("rstd");
  while (rstd.dim() < x.dim()) rstd = rstd.unsqueeze(-1);
  const auto [dx, dweight] =
      RmsNormBackward(call, call.Tensor("grad_out"), x, call.Tensor("weight"), rstd, Axes(call),
                      AtLeastFloat(dtype));
  const c10::List<bool> mask = call["output_mask"].toBoolList();
  return {OutputIf(mask.get(0), dx, dtype),
          mask.get(1) && call.Has("weight") ? Output{dweight, call.DtypeOf("weight")} : Output{}};
}

const Registration kRegistered{{
    {"aten::_fused_rms_norm(Tensor input, int[] normalized_shape, Tensor? weight, float? eps) "
     "-> (Tensor, Tensor)",
     FusedRmsNorm, Arithmetic::kNormalization},
    {"aten::_fused_rms_norm_backward(Tensor grad_out, Tensor input, int[] normalized_shape, "
     "Tensor rstd, Tensor? weight, bool[2] output_mask) -> (Tensor, Tensor)",
     FusedRmsNormBackward, Arithmetic::kNormalization},
}};

}  // namespace
}  // namespace opjudge::bench::cuda
