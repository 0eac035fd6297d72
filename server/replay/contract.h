// What a call owes its caller beyond the values of its outputs, whatever the standard.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/replay/expectation.h"
#include "server/replay/invocation.h"

namespace opjudge {

struct Breach {
  std::string reason;
  std::vector<Expectation> expectations;
};

// How the call changed an input that its schema calls constant, or returned another tensor than the
// one that it was to write. Empty if it did neither, as far as the client shows.
std::optional<Breach> FindContractBreach(const Invocation& call);

}  // namespace opjudge
