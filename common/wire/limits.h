// What both ends of a stream must count alike.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

#include "absl/numeric/int128.h"

namespace opjudge {

inline constexpr int kMaxMessageBytes = 64 << 20;

// What a blob takes of the window. The surcharge bounds the bookkeeping for tiny blobs.
constexpr uint64_t WindowCharge(uint64_t blob_bytes) { return blob_bytes + 4096; }

// The bytes of `Blob.hash`, as a key.
using BlobKey = absl::uint128;

inline std::optional<BlobKey> ToBlobKey(std::string_view hash) {
  BlobKey key;
  if (hash.size() != sizeof key) return std::nullopt;
  std::memcpy(&key, hash.data(), sizeof key);
  return key;
}

inline std::string_view HashOf(const BlobKey& key) {
  return {reinterpret_cast<const char*>(&key), sizeof key};
}

}  // namespace opjudge
