// The tests pool what they allow, so masks or one huge row would hide faults in all the rest.
#pragma once

#include "server/replay/claims.h"
#include "server/standards/assessment.h"
#include "server/standards/tolerance.h"

namespace opjudge {

// What a claim is compared with. The baseline and the spread may be undefined.
struct Evidence {
  at::Tensor reference;
  at::Tensor baseline;
  at::Tensor spread;
};

// Runs the calibrated tests on the whole output. With `by_size`, and if its elements differ
// vastly in size, it runs them again without the large ones.
Assessment AssessInStrata(const Claim& claim, const Evidence& evidence, const Tolerance& tolerance,
                          bool by_size);

}  // namespace opjudge
