// The answer to `Call.substituted_blobs`: new values for each of those blobs, in that order.
#pragma once

#include <cstdint>

namespace opjudge {

// What one blob takes of a substitute.
constexpr uint64_t SubstituteShare(uint64_t blob_bytes) { return (blob_bytes + 15) / 16 * 16; }

// Of one call, and of all calls in one request.
inline constexpr uint64_t kMaxSubstituteBytes = uint64_t{2} << 30;

// Capture sets room aside in its shared memory. The substitute goes behind this header.
struct alignas(64) SubstituteRoom {
  // How much of it the agent has written. It does so before it settles the call.
  uint64_t filled = 0;
};

}  // namespace opjudge
