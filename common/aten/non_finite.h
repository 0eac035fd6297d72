// Tells a call that makes NaN or infinity from one that passes them on.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/function_schema.h>
#include <ATen/core/ivalue.h>

#include <cstdint>
#include <span>

namespace opjudge {

// On a device, all of these wait for the tensors.
bool IsFinite(const at::Tensor& tensor);
bool HasNanOrPlusInfinity(const at::Tensor& tensor);

enum class Onset : std::uint8_t {
  kNone,
  kFromFinite,
  // NaN or +inf, from inputs whose only flaw is -inf.
  kFromMask,
};

// `arguments` are as they were before the call. A mask that turns into -inf is no onset.
Onset FindOnset(const c10::FunctionSchema& schema, c10::ArrayRef<c10::IValue> arguments,
                std::span<const at::Tensor> outputs);

}  // namespace opjudge
