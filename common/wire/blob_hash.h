// The hash that names a blob: XXH3, 128 bits, in canonical form.
#pragma once

#include <bit>
#include <string_view>

#include "common/wire/limits.h"

#define XXH_STATIC_LINKING_ONLY
#include "xxhash.h"

namespace opjudge {

inline BlobKey ToBlobKey(XXH128_hash_t hash) {
  XXH128_canonical_t canonical;
  XXH128_canonicalFromHash(&canonical, hash);
  return std::bit_cast<BlobKey>(canonical);
}

inline BlobKey HashBlob(std::string_view bytes) {
  return ToBlobKey(XXH3_128bits(bytes.data(), bytes.size()));
}

// `HashBlob`, for bytes that come in pieces.
class BlobHasher {
 public:
  BlobHasher() { Reset(); }

  void Reset() { XXH3_128bits_reset(&state_); }
  void Add(std::string_view piece) { XXH3_128bits_update(&state_, piece.data(), piece.size()); }
  BlobKey key() const { return ToBlobKey(XXH3_128bits_digest(&state_)); }

 private:
  XXH3_state_t state_{};
};

}  // namespace opjudge
