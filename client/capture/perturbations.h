// The ways in which the self-check changes a tensor. Each gives a new one, on the same device, and
// computes on the CPU, since the device is what is in doubt.
#pragma once

#include <ATen/core/Generator.h>
#include <ATen/core/Tensor.h>

#include "common/aten/swap_rows.h"

namespace opjudge {

// Of 16 bits or more, and real.
bool IsPlainFloat(const at::Tensor& tensor);

// Each value of a plain float up or down, at random, by about this share of itself.
at::Tensor Jittered(const at::Tensor& tensor, double share, at::Generator& generator);

// Each ordinary value of a plain float by `steps` units in its last place: upward, or else in the
// direction in which its last bit would flip.
at::Tensor Nudged(const at::Tensor& tensor, int steps, bool upward);

at::Tensor WithRowsSwapped(const at::Tensor& tensor, Rows rows);

}  // namespace opjudge
