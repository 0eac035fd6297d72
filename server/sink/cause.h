#pragma once

#include "proto/opjudge/v1/verdict.pb.h"

namespace opjudge {

// Whether a skip is due to an accident, such as a crash, rather than to the call. The enum keeps a
// range for these, so the answer holds for the causes of a newer server too.
constexpr bool LeavesCheckIncomplete(v1::Cause cause) { return cause >= v1::CAUSE_WORKER_DIED; }

}  // namespace opjudge
