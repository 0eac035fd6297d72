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

}  // namespace opjudge
