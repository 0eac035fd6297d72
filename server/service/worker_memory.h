// How much of the host's memory replays may take.
#pragma once

#include <algorithm>
#include <cstdint>

#include "server/service/host_limits.h"

namespace opjudge {

// Less would not hold libtorch and a replay.
inline constexpr uint64_t kMinWorkerMemory = uint64_t{512} << 20;

// It is not divided between the workers, since calls that need much are rare. Where they meet,
// `MemoryCeiling` holds.
inline uint64_t DefaultWorkerMemory() {
  return std::max(AvailableMemory() / 4 * 3, kMinWorkerMemory);
}

// For the streams' tensors and every `MemoryClaim` together. The rest is for libraries, buffers,
// and what a worker takes between two looks at it.
inline uint64_t MemoryCeiling(uint64_t worker_memory_bytes) {
  return std::max(AvailableMemory() / 8 * 7, worker_memory_bytes);
}

}  // namespace opjudge
