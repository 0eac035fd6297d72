// Conventions that PyTorch's accelerator kernels share.
#pragma once

#include "server/bench_functions/bench_function.h"

namespace opjudge::bench::cuda {

// The dtype of statistics that belong to a tensor of `dtype`.
inline c10::ScalarType AccumulatorOf(c10::ScalarType dtype) {
  return dtype == at::kDouble ? at::kDouble : at::kFloat;
}

// An output that the call did not ask for may hold anything.
inline Output OutputIf(bool wanted, const at::Tensor& value, c10::ScalarType dtype) {
  return wanted ? Output{value, dtype} : Output{};
}

}  // namespace opjudge::bench::cuda
