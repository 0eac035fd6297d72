#include "tests/simulator/memory.h"

#include <c10/core/CPUAllocator.h>
#include <c10/core/CachingDeviceAllocator.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <iterator>
#include <map>
#include <mutex>

#include "tests/simulator/gpu_mode.h"
#include "tests/simulator/streams.h"

namespace opjudge::simulator {
namespace {

c10::Storage Unwritten(std::size_t size) {
  c10::Storage storage(c10::Storage::use_byte_size_t(), size, c10::GetCPUAllocator());
  if (size != 0) std::memset(storage.mutable_data(), 0xff, size);
  return storage;
}

struct DeviceBlock {
  c10::Storage decoy;
  c10::Storage contents;
};

class DeviceMemory final : public c10::DeviceAllocator {
 public:
  static DeviceMemory& Get() {
    static auto* const kMemory = new DeviceMemory;
    return *kMemory;
  }

  c10::DataPtr allocate(std::size_t size) override {
    const std::lock_guard lock(mutex_);
    TORCH_CHECK_WITH(OutOfMemoryError, size <= gpu_mode.capacity - used_, "sim is out of memory");
    auto* block = new DeviceBlock{Unwritten(size), Unwritten(size)};
    used_ += size;
    if (size != 0) blocks_.emplace(block->decoy.data(), block);
    return {block->decoy.mutable_data(), block, Free, TheDevice()};
  }

  const void* Behind(const void* address) {
    const std::lock_guard lock(mutex_);
    const auto next = blocks_.upper_bound(address);
    if (next == blocks_.begin()) std::abort();
    const auto& [start, block] = *std::prev(next);
    const std::size_t offset = static_cast<const char*>(address) - static_cast<const char*>(start);
    if (offset >= block->decoy.nbytes()) std::abort();
    return static_cast<const char*>(block->contents.data()) + offset;
  }

  std::pair<std::size_t, std::size_t> getMemoryInfo(c10::DeviceIndex /*index*/) override {
    const std::lock_guard lock(mutex_);
    return {gpu_mode.capacity - used_, gpu_mode.capacity};
  }

  // It keeps no cache and no statistics.
  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t /*pool*/) override {}
  void recordStream(const c10::DataPtr& /*data*/, c10::Stream /*stream*/) override {}
  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex /*index*/) override {
    return {};
  }
  void resetAccumulatedStats(c10::DeviceIndex /*index*/) override {}
  void resetPeakStats(c10::DeviceIndex /*index*/) override {}

  void copy_data(void* /*to*/, const void* /*from*/, std::size_t /*size*/) const override {
    TORCH_CHECK(false, "sim memory cannot be read through its data pointer");
  }

 private:
  static void Free(void* context) {
    const auto* block = static_cast<DeviceBlock*>(context);
    const std::lock_guard lock(Get().mutex_);
    Get().used_ -= block->decoy.nbytes();
    Get().blocks_.erase(block->decoy.data());
    delete block;
  }

  std::mutex mutex_;
  std::map<const void*, const DeviceBlock*> blocks_;
  std::size_t used_ = 0;
};

class PinnedMemory final : public c10::Allocator {
 public:
  static PinnedMemory& Get() {
    static auto* const kMemory = new PinnedMemory;
    return *kMemory;
  }

  c10::DataPtr allocate(std::size_t size) override {
    // An empty block needs an address of its own too.
    const c10::Storage block = Unwritten(std::max<std::size_t>(size, 1));
    void* const address = block.mutable_data();
    const std::lock_guard lock(mutex_);
    blocks_.emplace(address, block);
    return {address, address, Free, c10::kCPU};
  }

  void copy_data(void* to, const void* from, std::size_t size) const override {
    default_copy_data(to, from, size);
  }

  bool Holds(const void* address) {
    const std::lock_guard lock(mutex_);
    const auto next = blocks_.upper_bound(address);
    if (next == blocks_.begin()) return false;
    const auto& [start, block] = *std::prev(next);
    return address < static_cast<const char*>(start) + block.nbytes();
  }

 private:
  static void Free(void* address) {
    const std::lock_guard lock(Get().mutex_);
    Get().blocks_.erase(address);
  }

  std::mutex mutex_;
  std::map<const void*, c10::Storage> blocks_;
};

}  // namespace

c10::Allocator* DeviceAllocator() { return &DeviceMemory::Get(); }

const void* BehindDecoy(const void* address) { return DeviceMemory::Get().Behind(address); }

c10::Allocator* PinnedAllocator() { return &PinnedMemory::Get(); }

bool IsPinned(const void* address) { return PinnedMemory::Get().Holds(address); }

c10::Storage Contents(const c10::Storage& storage) {
  return static_cast<const DeviceBlock*>(storage.data_ptr().get_context())->contents;
}

void ResizeStorage(const c10::Storage& storage, std::size_t size) {
  const c10::Storage from = Contents(storage);
  storage.set_data_ptr_noswap(DeviceAllocator()->allocate(size));
  storage.set_nbytes(size);
  if (const std::size_t kept = std::min(from.nbytes(), size); kept != 0) {
    Enqueue([from, to = Contents(storage), kept] {
      std::memcpy(to.mutable_data(), from.data(), kept);
    });
  }
}

}  // namespace opjudge::simulator
