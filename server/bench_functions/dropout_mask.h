#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

namespace opjudge {

// The bool tensors of shape `sizes` that a device may mean by `mask`: itself, or, as an NPU packs
// it, a bit for each element from the low or from the high end of each byte. Empty if it is
// neither.
std::vector<at::Tensor> ReadDropoutMask(const at::Tensor& mask, at::IntArrayRef sizes);

}  // namespace opjudge
