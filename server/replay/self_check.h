// Judges a call by the client's own reruns of it.
#pragma once

#include <c10/util/FunctionRef.h>

#include <cstddef>
#include <optional>

#include "server/replay/invocation.h"
#include "server/replay/verdict.h"

namespace opjudge {

// For a call that has a self-check and no reference. `memory` is where its blobs lie.
Verdict TryAgainstReruns(const Invocation& call, const std::byte* memory);

// For a call that `attempt` has found right, since a race may spare the first run. The failure of a
// second run, if the call has one that is not right as well.
std::optional<Verdict> FindFaultyRepeat(const Invocation& call, const std::byte* memory,
                                        c10::function_ref<Verdict(const Invocation&)> attempt);

// The rerun in raised precision, if the call has one.
std::optional<Outcome> PreciseRerun(const Invocation& call, const std::byte* memory);

}  // namespace opjudge
