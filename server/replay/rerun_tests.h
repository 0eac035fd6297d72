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

// A mask is filled with the extreme number of whatever dtype the operator runs in. This puts the
// claim's in place of those of a more precise rerun.
at::Tensor WithFillsOf(const Claim& claim, const at::Tensor& precise);

// `reruns` is not empty.
RerunFinding TestAgainstReruns(const Invocation& call, const opjudge_v1_SelfCheck& check,
                               const Claim& claim, std::span<const Outcome> reruns);

}  // namespace opjudge
