// Hands out ranges of a shared memory.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "common/shared_memory.h"

namespace opjudge {

// Prefers low addresses, whose pages are already mapped. Not thread-safe.
class BlockAllocator {
 public:
  static constexpr uint64_t kAlignment = 64;

  // Manages `memory` from `begin` on, and must not outlive it. Pages past the first `kept_bytes`
  // go back to the system when they are freed, so that one huge call does not cost for ever.
  BlockAllocator(const SharedMemory& memory, uint64_t begin, uint64_t kept_bytes);

  // What a block of `size` bytes takes.
  static constexpr uint64_t Footprint(uint64_t size) {
    return size == 0 ? kAlignment : (size + kAlignment - 1) / kAlignment * kAlignment;
  }

  // The block's offset. Empty if no free range is large enough.
  std::optional<uint64_t> Allocate(uint64_t size);
  void Free(uint64_t offset, uint64_t size);

  uint64_t used_bytes() const { return used_bytes_; }
  // The blocks, and the kept pages that blocks have had.
  uint64_t resident_bytes() const { return touched_end_ - begin_ + unkept_bytes_; }

 private:
  // How much of this range lies past the kept pages.
  uint64_t Unkept(uint64_t begin, uint64_t end) const;

  const SharedMemory& memory_;
  uint64_t begin_;
  uint64_t kept_end_;
  uint64_t touched_end_;  // of the kept pages
  uint64_t unkept_bytes_ = 0;
  uint64_t used_bytes_ = 0;
  std::map<uint64_t, uint64_t> free_;  // from a range's end to its begin
};

}  // namespace opjudge
