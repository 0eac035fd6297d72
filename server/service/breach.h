#pragma once

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace opjudge {

// Ends the stream of a client that breaks the protocol. The parts complete "the client ...".
template <typename... Parts>
absl::Status Breach(const Parts&... parts) {
  return absl::FailedPreconditionError(
      absl::StrCat("the client ", parts..., "; use the same version of opjudge on both sides"));
}

}  // namespace opjudge
