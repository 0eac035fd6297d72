// The swaps of the self-check's `change_value`, which the client makes and the server undoes.
#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

namespace opjudge {

enum class Rows : std::uint8_t { kOuter, kMiddle };

// Along the first dimension.
inline at::Tensor SwapRows(const at::Tensor& tensor, Rows rows) {
  const int64_t count = tensor.size(0);
  const at::Tensor swapped = tensor.clone(at::MemoryFormat::Contiguous);
  if (count < 2) return swapped;
  const int64_t first = rows == Rows::kOuter ? 0 : count / 2 - 1;
  const int64_t second = rows == Rows::kOuter ? count - 1 : count / 2;
  swapped[first].copy_(tensor[second]);
  swapped[second].copy_(tensor[first]);
  return swapped;
}

}  // namespace opjudge
