// On AMD's processors, MKL multiplies floats at half the speed of oneDNN, and products are most of
// a half-precision model's reference.
#pragma once

#include <ATen/core/stack.h>

#include <string_view>

namespace opjudge {

// If the stack holds a large `aten::mm` or linear layer's `aten::addmm` in float32 on the CPU,
// replaces the arguments with oneDNN's result. Tells whether it has.
bool MultiplyWithOneDnn(std::string_view op, torch::jit::Stack& stack);

}  // namespace opjudge
