// What a call owes its caller beyond the values of its outputs, whatever the standard.
#pragma once

#include <optional>
#include <string>

#include "server/replay/invocation.h"

namespace opjudge {

// How the call changed an input that its schema calls constant, or returned another tensor than the
// one that it was to write. Empty if it did neither, as far as the client shows.
std::optional<std::string> FindContractBreach(const Invocation& call);

}  // namespace opjudge
