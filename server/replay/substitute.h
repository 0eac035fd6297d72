// The reference of a call, rounded to take the place of the device's outputs.
#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <vector>

#include "server/replay/invocation.h"

namespace opjudge {

// The bytes that common/substitute.h describes, in pieces. Empty if the call asks for a blob that
// is no output, or that has no room for the reference.
std::vector<at::Tensor> MakeSubstitute(const Invocation& call, const Outcome& reference);

// What the verdict's standard takes for the right answer. Empty if nothing can be replayed.
std::optional<Outcome> ReplayReference(const Invocation& call);

}  // namespace opjudge
