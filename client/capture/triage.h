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

  Route route;
  // Whether autograd may make a node for it.
  bool differentiated;
};

Triage TriageCall(const Operator& op, c10::ArrayRef<const c10::IValue> arguments);

}  // namespace opjudge
