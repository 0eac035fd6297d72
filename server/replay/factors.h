// Decompositions, whose factors are free in their signs, order or pivots.
#pragma once

#include "server/replay/claims.h"
#include "server/replay/invocation.h"
#include "server/replay/ruling.h"

namespace opjudge {

// Whether comparing this output with a replay says nothing either way.
bool IsFreeFactor(const Invocation& call, const Claim& claim);

// Whether the results, of the right shapes, have their proper form and multiply to the input.
Opinion ReviewFactors(const Invocation& call);

// For an output of `lstsq` that differs from the replay's, which only a deficient rank excuses.
Opinion ReviewLeastSquares(const Invocation& call, const Claim& claim);

}  // namespace opjudge
