// RMS normalisation and its gradient, for every vendor's form of them.
#pragma once

#include <cstdint>
#include <numeric>
#include <vector>

#include "server/bench_functions/bench_function.h"

namespace opjudge::bench {

// The mean over the last `axes` axes, which stay with size 1.
inline at::Tensor MeanOfLast(const at::Tensor& x, int64_t axes) {
  if (axes < 1 || axes > x.dim()) throw NotCovered("a normalised shape that the input lacks");
  std::vector<int64_t> last(axes);
  std::iota(last.begin(), last.end(), -axes);
  return x.mean(last, /*keepdim=*/true);
}

struct RmsNormResult {
  at::Tensor y;
  at::Tensor rstd;
};

// r = 1 / sqrt(mean(x²) + epsilon) over the last `axes` axes, and y = x r gamma. An undefined gamma
// is 1. A kernel may round x r to `dtype`, the input's, before it applies gamma.
inline RmsNormResult RmsNorm(const Call& call, const at::Tensor& x, const at::Tensor& gamma,
                             int64_t axes, double epsilon, c10::ScalarType dtype) {
  const at::Tensor rstd = (MeanOfLast(x.square(), axes) + epsilon).rsqrt();
  return {gamma.defined() ? call.Round(x * rstd, dtype) * gamma : x * rstd, rstd};
}

struct RmsNormGradients {
  at::Tensor dx;
  // Undefined without gamma.
  at::Tensor dgamma;
};

// With n = x r and h = grad gamma: dx = r (h - n mean(h n)), and dgamma = Σ grad n. `rstd` is r, in
// a shape that broadcasts to x.
inline RmsNormGradients RmsNormBackward(const Call& call, const at::Tensor& grad,
                                        const at::Tensor& x, const at::Tensor& gamma,
                                        const at::Tensor& rstd, int64_t axes,
                                        c10::ScalarType dtype) {
  const at::Tensor n = x * rstd;
  const at::Tensor h = gamma.defined() ? call.Round(grad * gamma, dtype) : grad;
  return {
      rstd * (h - n * MeanOfLast(h * n, axes)),
      gamma.defined() ? (grad * call.Round(n, dtype)).sum_to_size(gamma.sizes()) : at::Tensor()};
}

}  // namespace opjudge::bench
