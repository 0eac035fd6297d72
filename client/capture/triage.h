// Decides what a call that reaches the hook is. The hook fires for nested calls too, and the one to
// take is the outermost that goes to a backend's kernel with the arguments that it has now.
#pragma once

#include <ATen/core/ivalue.h>

#include <cstdint>

#include "client/capture/operators.h"

namespace opjudge {

struct Triage {
  enum class Route : std::uint8_t {
    // Computes nothing: a view, or a call on the meta tensors that compilers trace with.
    kIgnore,
    // Will come again in other forms: a composite, or a call that autocast, a tensor subclass, a
    // dispatch mode or a function transform has yet to rewrite.
    kDescend,
    kKernel,
  };

  Route route = Route::kIgnore;
  // Whether autograd may make a node for it.
  bool differentiated = false;
  // Whether a tensor subclass, a dispatch mode or a function transform has yet to rewrite it.
  bool rewritten = false;
  // Where the kernel is looked up: CPU, CUDA, PrivateUse1, SparseCPU...
  c10::DispatchKey backend = c10::DispatchKey::Undefined;
  // The accelerator, if the call touches one.
  c10::Device device = c10::kCPU;

  bool touches_accelerator() const { return !device.is_cpu(); }
};

Triage TriageCall(const Operator& op, c10::ArrayRef<const c10::IValue> arguments);

// Where a call on an accelerator is computed.
enum class Provider : std::uint8_t {
  kBackend,
  // Code for all backends, which calls other operators.
  kGeneric,
  // The backend's fallback, which copies the arguments to the CPU.
  kFallback,
};

Provider ProviderOf(const Operator& op, c10::DispatchKey backend);

}  // namespace opjudge
