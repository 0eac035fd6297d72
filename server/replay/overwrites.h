// Writes at indices, where any of several writes to one element may land last.
#pragma once

#include "server/replay/claims.h"
#include "server/replay/invocation.h"
#include "server/replay/ruling.h"

namespace opjudge {

// The arguments are those of `Review`.
Opinion ReviewOverwrites(const Invocation& call, const Claim& claim, const at::Tensor& expected);

}  // namespace opjudge
