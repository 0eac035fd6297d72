// Judges large attention a few heads at a time. The replays then need memory for those heads
// alone, and a fault ends the trial at the first heads that show it.
#pragma once

#include <c10/util/FunctionRef.h>

#include "server/replay/invocation.h"
#include "server/replay/verdict.h"

namespace opjudge {

// Any other call is tried whole.
Verdict TryInParts(const Invocation& call, c10::function_ref<Verdict(const Invocation&)> attempt);

}  // namespace opjudge
