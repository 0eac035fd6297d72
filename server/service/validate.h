#pragma once

#include "absl/status/status.h"
#include "proto/opjudge/v1/call.pb.h"

namespace opjudge {

inline constexpr int kMaxRank = 64;
inline constexpr int kMaxListDepth = 8;

// Checks that the call agrees with itself, so that a worker can build its tensors without reading
// past a blob. Whether the blobs exist is for the `BlobStore` to say.
absl::Status ValidateCall(const v1::Call& call);

}  // namespace opjudge
