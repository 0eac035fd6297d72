// What each mode of the self-check asks of one output. docs/self-check.md gives the reasons.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "server/replay/expectation.h"

namespace opjudge {

struct RerunFinding {
  opjudge_v1_Status status;
  std::string reason;
  std::vector<Measurement> measurements;
  // For a failure, if the call is to be explained.
  std::optional<Expectation> expectation;
};

// `reruns` is not empty.
RerunFinding TestAgainstReruns(const Invocation& call, const opjudge_v1_SelfCheck& check,
                               const Claim& claim, std::span<const Outcome> reruns);

}  // namespace opjudge
