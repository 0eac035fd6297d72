// What a client's messages must satisfy by themselves. docs/operations.md lists the limits.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "proto/opjudge/v1/service.pb.h"

namespace opjudge {

inline constexpr int kMaxRank = 64;
inline constexpr int kMaxListDepth = 8;
// Of one list, and of a call's blobs.
inline constexpr int kMaxListItems = 1 << 20;
inline constexpr int kMaxReruns = 8;
// And as many results.
inline constexpr int kMaxArguments = 1024;
inline constexpr int kMaxRequestCalls = 1 << 16;
// Of an operator, an argument, a device and the like.
inline constexpr size_t kMaxNameBytes = 1024;
// Of a module's path, a source line and why a call is unreadable, which are cut to this.
inline constexpr size_t kMaxNoteBytes = 4096;
// Of a schema or a text argument.
inline constexpr size_t kMaxTextBytes = size_t{1} << 20;

// Checks the account and the number of calls. An error ends the stream.
absl::Status ValidateRequest(v1::JudgeRequest& request);

// Makes the origin fit to be stored, as it is even with a skip. InvalidArgument if it was wrong,
// rather than only long.
absl::Status TidyOrigin(v1::Origin& origin);

// Checks that the call agrees with itself, so that a worker can build its tensors without reading
// past a blob. Whether the blobs exist is for the `BlobStore` to say. InvalidArgument if not.
// ResourceExhausted if its results, which are compared element by element, would expand past
// `memory_bytes`. Whether inputs are expanded depends on the operator, which only a worker knows.
absl::Status ValidateCall(const v1::Call& call, uint64_t memory_bytes);

}  // namespace opjudge
