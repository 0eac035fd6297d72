#include "server/bench_functions/dropout_mask.h"

#include <ATen/ops/arange.h>
#include <c10/util/accumulate.h>

namespace opjudge {

std::vector<at::Tensor> ReadDropoutMask(const at::Tensor& mask, at::IntArrayRef sizes) {
  std::vector<at::Tensor> readings;
  if (mask.sizes() == sizes) readings.push_back(mask.ne(0));
  const int64_t elements = c10::multiply_integers(sizes);
  if (mask.scalar_type() != at::kByte || mask.dim() != 1 || mask.numel() * 8 < elements) {
    return readings;
  }
  const at::Tensor bits =
      mask.unsqueeze(1).bitwise_right_shift(at::arange(8, at::kByte)).bitwise_and(1).ne(0);
  for (const at::Tensor& ordered : {bits, bits.flip(1)}) {
    readings.push_back(ordered.flatten().slice(0, 0, elements).view(sizes));
  }
  return readings;
}

}  // namespace opjudge
