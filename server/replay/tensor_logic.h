#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/view_as_real.h>

namespace opjudge {

inline bool All(const at::Tensor& conditions) { return conditions.all().item<bool>(); }

// NaN is the same as NaN.
inline at::Tensor Same(const at::Tensor& a, const at::Tensor& b) {
  return a.eq(b).logical_or(a.isnan().logical_and(b.isnan()));
}

// A view that has a last dimension of 2 if the tensor is complex.
inline at::Tensor AsReal(const at::Tensor& tensor) {
  return tensor.is_complex() ? at::view_as_real(tensor) : tensor;
}

}  // namespace opjudge
