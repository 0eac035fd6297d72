// Judges one call by the calibrated standard, with no more replays than it takes to acquit it.
#pragma once

#include <cstdint>
#include <unordered_set>

#include "server/replay/invocation.h"
#include "server/replay/verdict.h"

namespace opjudge {

// `confirmed_signatures` belongs to the call's operator; one that is in it spares the baseline.
// Throws if memory runs out.
Verdict TryCall(const Invocation& call, std::unordered_set<uint64_t>& confirmed_signatures);

// For a call whose tensors lie on a device, and whose dtypes are known to be right. Only a pass
// counts. Throws what a replay does.
Verdict TryOnDevice(const Invocation& call, bool with_baseline);

// Whether an output is compared exactly, or cannot be raised. Such a call needs `with_baseline`.
bool NeedsOwnPrecision(const Invocation& call);

}  // namespace opjudge
