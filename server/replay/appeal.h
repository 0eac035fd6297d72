// Where several answers are right, an output that differs from the replay's gets a second look.
#pragma once

#include <cstdint>

#include "server/replay/claims.h"
#include "server/replay/invocation.h"

namespace opjudge {

enum class Ruling : std::uint8_t {
  kWrong,
  kRight,
  // It may be right, and there is no check for that.
  kUndecided,
};

// `claim` has the shape and dtype of `expected`, the replay's output, but not its values.
Ruling Appeal(const Invocation& call, const Claim& claim, const at::Tensor& expected);

}  // namespace opjudge
