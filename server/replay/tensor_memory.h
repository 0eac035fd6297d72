// Bounds the memory that libtorch takes for tensors on the CPU.
#pragma once

#include <cstdint>

namespace opjudge {

// From now on, an allocation that would pass `bytes` in all throws std::bad_alloc. Call it before
// any thread uses libtorch.
void LimitTensorMemory(uint64_t bytes);

// Until one is set, the machine's memory.
uint64_t TensorMemoryLimit();

// Gives the system back what was freed, and kept for reuse.
void ReturnFreeMemory();

}  // namespace opjudge
