// Judges a call by the client's own reruns of it.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "common/upb.h"
#include "server/replay/invocation.h"
#include "server/replay/verdict.h"

namespace opjudge {

// A copy of the call, on `arena`, for each rerun, with its outputs in place of the call's own.
std::vector<const opjudge_v1_Call*> CallsOfReruns(const opjudge_v1_Call& call, upb_Arena* arena);

// For a call that has a self-check and no reference. `memory` is where its blobs lie.
Verdict TryAgainstReruns(const Invocation& call, const std::byte* memory);

// The rerun in raised precision, if the call has one.
std::optional<Outcome> PreciseRerun(const Invocation& call, const std::byte* memory);

}  // namespace opjudge
