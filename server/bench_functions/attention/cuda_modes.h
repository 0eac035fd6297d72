// What the arguments of each of PyTorch's attention kernels mean, forward and backward alike.
#pragma once

#include "server/bench_functions/attention/core.h"

namespace opjudge::bench::attention {

// The causal mask and the window count from the bottom right. `layout` is that of dense tensors.
Problem Flash(const Call& call, Layout layout);
// The other scaled_dot_product forms, whose causal mask counts from the top left.
Problem FromTopLeft(const Call& call);
// _efficient_attention_forward and its backward.
Problem Efficient(const Call& call);
// `log_sum_exp` is the device's, and may be undefined.
Problem Cudnn(const Call& call, const at::Tensor& log_sum_exp);

}  // namespace opjudge::bench::attention
