#include "server/replay/tensor_memory.h"

#include <c10/core/Allocator.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/alignment.h>
#include <malloc.h>
#include <unistd.h>

#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>

namespace opjudge {
namespace {

uint64_t limit = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
std::atomic<uint64_t> used;
// No more than this is resident although it is free.
std::atomic<uint64_t> freed;

void Free(void* data) {
  const size_t bytes = malloc_usable_size(data);
  used -= bytes;
  freed += bytes;
  std::free(data);
}

void* Allocate(size_t bytes) {
  if (bytes > limit || used + bytes > limit) throw std::bad_alloc();
  if (used + bytes + freed > limit) ReturnFreeMemory();
  void* data = nullptr;
  if (posix_memalign(&data, c10::gAlignment, bytes) != 0) throw std::bad_alloc();
  used += malloc_usable_size(data);
  return data;
}

class CountingAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    void* data = bytes == 0 ? nullptr : Allocate(bytes);
    return {data, data, &Free, c10::Device(c10::kCPU)};
  }

  c10::DeleterFnPtr raw_deleter() const override { return &Free; }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
};

}  // namespace

void LimitTensorMemory(uint64_t bytes) {
  static CountingAllocator allocator;
  limit = bytes;
  c10::SetCPUAllocator(&allocator, /*priority=*/1);
  // Faulting in fresh pages for every large tensor costs more than most replays.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
  mallopt(M_TOP_PAD, 16 << 20);
}

uint64_t TensorMemoryLimit() { return limit; }

void ReturnFreeMemory() {
  freed = 0;
  malloc_trim(0);
}

}  // namespace opjudge
