// Runs a call again. Its own tensors are never written. Each function throws what the kernel does.
#pragma once

#include <c10/util/FunctionRef.h>

#include <cstddef>
#include <optional>

#include "server/replay/invocation.h"

namespace opjudge {

// Makes libtorch fit to replay on the calling thread, with this many threads for its kernels.
void SetUpLibtorch(int threads);

// In the call's own precision.
Outcome ReplayBaseline(const Invocation& call);

// With every float raised to `type`, which is float or double.
Outcome ReplayRaised(const Invocation& call, c10::ScalarType type);

// Many kernels exist in some precisions only.
std::optional<Outcome> IfItRuns(c10::function_ref<Outcome()> replay);
// In the highest precision that it runs in, if any.
std::optional<Outcome> ReplayFinest(const Invocation& call);

// Gives what takes the place of a tensor or number in the argument at `index`.
using Alteration = c10::function_ref<c10::IValue(std::size_t index, const c10::IValue& original)>;

// Raised to double, on altered arguments.
Outcome ReplayAltered(const Invocation& call, Alteration alter);

// `type`, or its complex counterpart if `original` is complex.
c10::ScalarType Raise(c10::ScalarType original, c10::ScalarType type);
// Integers and bools stay as they are.
at::Tensor Raise(const at::Tensor& tensor, c10::ScalarType type);

}  // namespace opjudge
