// Device and pinned memory. A device tensor's data pointer leads to a decoy. The decoy, and memory
// that nothing has written yet, read as NaN or -1.

#pragma once

#include <c10/core/Allocator.h>
#include <c10/core/Storage.h>

#include <cstddef>

namespace opjudge::simulator {

inline c10::Device TheDevice() { return {c10::DeviceType::PrivateUse1, 0}; }

c10::Allocator* DeviceAllocator();
c10::Allocator* PinnedAllocator();
bool IsPinned(const void* address);

// The host storage that really holds the bytes of a device storage.
c10::Storage Contents(const c10::Storage& storage);
// Keeps the contents, in the order of the current stream.
void ResizeStorage(const c10::Storage& storage, std::size_t size);

}  // namespace opjudge::simulator
