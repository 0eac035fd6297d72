// Where several answers are right, an output that differs from the replay's gets a second look.
#pragma once

#include "server/replay/claims.h"
#include "server/replay/invocation.h"
#include "server/replay/ruling.h"

namespace opjudge {

// `claim` has the shape and dtype of `expected`, the replay's output, but not its values.
Opinion Review(const Invocation& call, const Claim& claim, const at::Tensor& expected);

}  // namespace opjudge
