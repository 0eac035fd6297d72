// Some kernels read what the wire does not carry: a storage, or another kernel's workspace.
#pragma once

#include "server/replay/invocation.h"

namespace opjudge {

// Rebuilds those in `stack`, the arguments of a replay. Throws if the call's values do not suffice.
void RebuildHiddenInputs(const Invocation& call, torch::jit::Stack& stack);

}  // namespace opjudge
