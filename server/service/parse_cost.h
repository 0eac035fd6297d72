#pragma once

#include <cstdint>
#include <optional>

#include "google/protobuf/io/zero_copy_stream.h"
#include "google/protobuf/message.h"

namespace opjudge {

// `ParseCost` is at most this for each byte on the wire.
inline constexpr uint64_t kMaxParseCostPerByte = 128;

// About how much memory the `size` bytes would take as a message like `prototype`, beside the
// contents of its strings. Finding out takes none. Empty if they are garbled. The count stops once
// it is past `limit`.
std::optional<uint64_t> ParseCost(google::protobuf::io::ZeroCopyInputStream& bytes, int size,
                                  const google::protobuf::Message& prototype, uint64_t limit);

}  // namespace opjudge
