// Turns code for CPU tensors into device kernels, and plants faults in them. To add a kernel:
//
//   TORCH_LIBRARY_IMPL(npu, PrivateUse1, library) { library.impl("swiglu", Kernel<Swiglu>()); }

#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <functional>
#include <string>

namespace opjudge::simulator {

// A CPU tensor over the same bytes, which keeps them alive. It is for use in launched work.
at::Tensor HostView(const at::Tensor& tensor);

// A copy of a CPU tensor as it is now, such as a launch takes of its scalar arguments.
at::Tensor Staged(const at::Tensor& tensor);

// Queues work on the current stream. Observers, autograd and modes see nothing of it.
void Launch(std::function<void()> work);

// Replaces a call's arguments with its results, all of them on the CPU.
using HostKernel = std::function<void(torch::jit::Stack&)>;

// Queues the kernel, and leaves results on the stack that it has yet to fill. Their layout comes
// from a first run on zeros, so it must not depend on the values.
void LaunchKernel(const c10::OperatorHandle& op, torch::jit::Stack& stack, HostKernel kernel);

template <auto Function>
void LaunchFunction(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  LaunchKernel(op, *stack, [op](torch::jit::Stack& values) {
    c10::KernelFunction::makeFromUnboxedRuntimeFunction(Function).callBoxed(op, {}, &values);
  });
}

// The device kernel that computes what a function of CPU tensors does.
template <auto Function>
torch::CppFunction Kernel() {
  return torch::CppFunction::makeFromBoxedFunction<LaunchFunction<Function>>();
}

// `op` is a name without its overload, such as "aten::tanh".
void SetFault(const std::string& op, bool faulty);
// Queues a 1% error in a floating-point result, if the operator has a fault.
void InjectFault(const std::string& op, const at::Tensor& result);

}  // namespace opjudge::simulator
