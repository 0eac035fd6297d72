// What remote clients may take of a server.
#pragma once

#include <algorithm>
#include <cstdint>

namespace opjudge {

struct BlobLimits {
  // What one stream may keep here. More spares the network, at the cost of the server's memory.
  uint64_t window_bytes = uint64_t{1} << 30;
  // What a single call may take.
  uint64_t max_call_bytes = uint64_t{32} << 30;
};

// Shared by all streams.
class Budget {
 public:
  explicit Budget(const BlobLimits& limits) : limits_(limits) {
    limits_.max_call_bytes = std::max(limits.max_call_bytes, limits.window_bytes);
  }

  const BlobLimits& limits() const { return limits_; }

 private:
  BlobLimits limits_;
};

}  // namespace opjudge
