// Selections, where any of several equal values will do. The arguments are those of `Review`.
#pragma once

#include "server/replay/claims.h"
#include "server/replay/invocation.h"
#include "server/replay/ruling.h"

namespace opjudge {

Opinion ReviewTiesAlongDim(const Invocation& call, const Claim& claim, const at::Tensor& expected);
Opinion ReviewTiesInWindow(const Invocation& call, const Claim& claim, const at::Tensor& expected);

// Each plane or volume of a pooling operator's tensor as one row.
at::Tensor FlattenSpace(const Invocation& call, const at::Tensor& tensor);

}  // namespace opjudge
