// The reference for the custom operator of custom_op.py. docs/bench-functions.md says how to build
// it.
#include <numeric>
#include <vector>

#include "opjudge/bench_function.h"

namespace {

using opjudge::bench::Arithmetic;
using opjudge::bench::Call;
using opjudge::bench::NotCovered;
using opjudge::bench::Outputs;
using opjudge::bench::Registration;

// y = (x - mean) * invvar * weight + bias, with invvar = 1 / sqrt(variance + eps).
Outputs FusedLayerNorm(const Call& call) {
  if (call.Flag("memory_efficient")) throw NotCovered("memory_efficient");
  const at::Tensor x = call.Tensor("input");
  std::vector<int64_t> axes(call.Integers("normalized_shape").size());
  std::iota(axes.begin(), axes.end(), x.dim() - std::ssize(axes));

  const at::Tensor mean = x.mean(axes, /*keepdim=*/true);
  const at::Tensor variance = (x - mean).square().mean(axes, /*keepdim=*/true);
  const at::Tensor invvar = (variance + call.Real("eps")).rsqrt();
  const at::Tensor y = (x - mean) * invvar * call.Tensor("weight") + call.Tensor("bias");
  return {{y, call.DtypeOf("input")}, {mean.flatten(), at::kFloat}, {invvar.flatten(), at::kFloat}};
}

const Registration kRegistered{{
    {"example::fused_layer_norm(Tensor input, Tensor weight, Tensor bias, int[] normalized_shape, "
     "float eps, bool memory_efficient=False) -> (Tensor, Tensor, Tensor)",
     FusedLayerNorm, Arithmetic::kNormalization},
}};

}  // namespace
