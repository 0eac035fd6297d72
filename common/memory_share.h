#pragma once

#include <sys/resource.h>

#include <algorithm>
#include <cstdint>

namespace opjudge {

// Room for the tensors of one process's calls. Address space, not memory.
inline constexpr uint64_t kCallCapacityBytes = uint64_t{64} << 30;

// Lowers the size of a shared memory to what `ulimit -v` and `-f` leave for it. A small share,
// since the agent and the workers map the memory of every rank under the same limit.
inline uint64_t WithinLimits(uint64_t bytes) {
  for (const auto resource : {RLIMIT_AS, RLIMIT_FSIZE}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) == 0) bytes = std::min<uint64_t>(bytes, limit.rlim_cur / 16);
  }
  return bytes;
}

}  // namespace opjudge
