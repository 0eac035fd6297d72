// Judges one call by one of msprobe's or CANN's standards.
#pragma once

#include "common/standard.h"
#include "server/replay/invocation.h"
#include "server/replay/verdict.h"

namespace opjudge {

// Throws if memory runs out, or if the call can be replayed in no precision.
Verdict TryCallByFixedLimits(const Invocation& call, Standard standard);

}  // namespace opjudge
