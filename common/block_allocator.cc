#include "common/block_allocator.h"

#include <unistd.h>

#include <algorithm>

namespace opjudge {

BlockAllocator::BlockAllocator(const SharedMemory& memory, uint64_t begin, uint64_t kept_bytes)
    : memory_(memory),
      begin_(begin),
      kept_end_(begin + kept_bytes),
      touched_end_(begin),
      free_{{memory.size(), begin}} {}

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
  unkept_bytes_ += Unkept(offset, offset + footprint);
  touched_end_ = std::max(touched_end_, std::min(offset + footprint, kept_end_));
  return offset;
}

void BlockAllocator::Free(uint64_t offset, uint64_t size) {
  const uint64_t end = offset + Footprint(size);
  used_bytes_ -= end - offset;
  unkept_bytes_ -= Unkept(offset, end);

  uint64_t begin = offset;
  auto next = free_.lower_bound(offset);
  if (next != free_.end() && next->first == offset) {
    begin = next->second;
    next = free_.erase(next);
  }
  if (next != free_.end() && next->second == end) {
    next->second = begin;
  } else {
    next = free_.emplace_hint(next, end, begin);
  }

  if (end <= kept_end_) return;
  // Only whole pages go back, so this takes in the free rest of the first and the last.
  static const auto kPageBytes = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  const uint64_t from = std::max({offset / kPageBytes * kPageBytes, begin, kept_end_});
  const uint64_t to = std::min((end + kPageBytes - 1) / kPageBytes * kPageBytes, next->first);
  memory_.Discard(from, to - from);
}

uint64_t BlockAllocator::Unkept(uint64_t begin, uint64_t end) const {
  return std::max(end, kept_end_) - std::max(begin, kept_end_);
}

}  // namespace opjudge
