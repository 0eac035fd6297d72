// Judges a call that draws random numbers by what must hold of them, since no replay gives the
// same.
#pragma once

#include "server/replay/invocation.h"
#include "server/replay/verdict.h"

namespace opjudge {

// Throws if memory runs out, or the arguments make no sense.
Verdict TryRandomCall(const Invocation& call);

}  // namespace opjudge
