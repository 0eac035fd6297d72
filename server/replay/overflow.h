// Finds the calls where NaN or infinity begins, and whose doing that is.
#pragma once

#include "server/replay/invocation.h"
#include "server/replay/verdict.h"

namespace opjudge {

// `verdict` is the call's own.
opjudge_v1_Overflow FindOverflow(const Invocation& call, const Verdict& verdict);

}  // namespace opjudge
