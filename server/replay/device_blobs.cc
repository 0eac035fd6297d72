#include "server/replay/device_blobs.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <algorithm>
#include <stdexcept>

#include "common/upb.h"

namespace opjudge {
namespace {

// The host fills one while the device empties others.
constexpr int kStages = 8;
constexpr int64_t kStageBytes = int64_t{8} << 20;

// A small copy costs an event and an allocation all the same.
uint64_t Charge(uint64_t bytes) { return std::max<uint64_t>(bytes, 64 << 10); }

}  // namespace

DeviceBlobs::DeviceBlobs(c10::Device device, uint64_t budget_bytes)
    : device_(device),
      budget_bytes_(budget_bytes),
      uploads_(c10::impl::VirtualGuardImpl(device.type()).getNewStream(device)) {
  const auto pinned = at::TensorOptions(at::kByte).pinned_memory(true);
  for (int i = 0; i < kStages; ++i) {
    stages_.push_back({at::empty({kStageBytes}, pinned), c10::Event(device.type())});
  }
}

at::Tensor DeviceBlobs::Get(const opjudge_v1_Blob& blob, const std::byte* memory) {
  const Copy& copy = Hold(blob, memory);
  copy.arrived.block(c10::impl::VirtualGuardImpl(device_.type()).getStream(device_));
  return copy.bytes;
}

void DeviceBlobs::Clear() {
  index_.clear();
  copies_.clear();
  held_bytes_ = 0;
}

const DeviceBlobs::Copy& DeviceBlobs::Hold(const opjudge_v1_Blob& blob, const std::byte* memory) {
  Key key(memory, View(opjudge_v1_Blob_hash(&blob)));
  if (key.second.empty()) throw std::invalid_argument("a blob has no hash");
  if (const auto found = index_.find(key); found != index_.end()) {
    copies_.splice(copies_.begin(), copies_, found->second);
    return copies_.front();
  }
  const uint64_t size = opjudge_v1_Blob_size(&blob);
  while (!copies_.empty() && held_bytes_ + Charge(size) > budget_bytes_) {
    held_bytes_ -= Charge(copies_.back().bytes.numel());
    index_.erase(copies_.back().key);
    copies_.pop_back();
  }
  Copy copy{key, Upload(memory + opjudge_v1_Blob_offset(&blob), static_cast<int64_t>(size)),
            c10::Event(device_.type())};
  copy.arrived.record(uploads_);
  copies_.push_front(std::move(copy));
  index_.emplace(std::move(key), copies_.begin());
  held_bytes_ += Charge(size);
  return copies_.front();
}

at::Tensor DeviceBlobs::Upload(const std::byte* data, int64_t size) {
  const c10::StreamGuard on_side_stream(uploads_);
  at::Tensor bytes = at::empty({size}, at::TensorOptions(at::kByte).device(device_));
  for (int64_t done = 0; done < size; done += kStageBytes) {
    const int64_t length = std::min(kStageBytes, size - done);
    Stage& stage = stages_[next_stage_++ % stages_.size()];
    stage.emptied.synchronize();
    const at::Tensor piece = stage.pinned.narrow(0, 0, length);
    // With all of the worker's threads.
    piece.copy_(at::from_blob(const_cast<std::byte*>(data + done), {length}, at::kByte));
    bytes.narrow(0, done, length).copy_(piece, /*non_blocking=*/true);
    stage.emptied.record(uploads_);
  }
  return bytes;
}

}  // namespace opjudge
