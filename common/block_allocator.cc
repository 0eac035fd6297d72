#include "common/block_allocator.h"

#include <algorithm>

namespace opjudge {

BlockAllocator::BlockAllocator(const SharedMemory& memory, uint64_t begin, uint64_t kept_bytes)
    : memory_(memory), kept_end_(begin + kept_bytes), free_{{memory.size(), begin}} {}

std::optional<uint64_t> BlockAllocator::Allocate(uint64_t size) {
  if (size > memory_.size()) return std::nullopt;
  const uint64_t footprint = Footprint(size);
  const auto range = std::ranges::find_if(free_, [&](const auto& candidate) {
    return candidate.first - candidate.second >= footprint;
  });
  if (range == free_.end()) return std::nullopt;
  const uint64_t offset = range->second;
  range->second += footprint;
  if (range->second == range->first) free_.erase(range);
  used_bytes_ += footprint;
  return offset;
}

void BlockAllocator::Free(uint64_t offset, uint64_t size) {
  const uint64_t end = offset + Footprint(size);
  used_bytes_ -= end - offset;
  if (const uint64_t from = std::max(offset, kept_end_); from < end) {
    memory_.Discard(from, end - from);
  }

  uint64_t begin = offset;
  auto next = free_.lower_bound(offset);
  if (next != free_.end() && next->first == offset) {
    begin = next->second;
    next = free_.erase(next);
  }
  if (next != free_.end() && next->second == end) {
    next->second = begin;
  } else {
    free_.emplace_hint(next, end, begin);
  }
}

}  // namespace opjudge
