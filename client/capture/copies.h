// Copies of a call's arguments that stay on their device.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>
#include <c10/util/FunctionRef.h>

#include <vector>

namespace opjudge {

inline c10::ArrayRef<const c10::IValue> ViewOf(const std::vector<c10::IValue>& values) {
  return c10::ArrayRef<const c10::IValue>(
      values.data(), values.size());  // NOLINT(modernize-return-braced-init-list)
}

// With the same strides and alignment, since kernels choose their path by those.
at::Tensor CopyAlike(const at::Tensor& tensor);

// With what `change` gives in place of each tensor. One that is given twice is changed once.
std::vector<c10::IValue> MapArguments(c10::ArrayRef<const c10::IValue> arguments,
                                      c10::function_ref<at::Tensor(const at::Tensor&)> change);

}  // namespace opjudge
