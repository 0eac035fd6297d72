// Copies of blobs on a device. They travel on a stream of their own, and stay while there is room.
#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/Event.h>
#include <c10/core/Stream.h>

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "proto/opjudge/v1/call.upb.h"

namespace opjudge {

// The memory of a copy is reused in the order of the uploads alone. So no replay that reads a copy
// may still be running when one of these functions is called.
class DeviceBlobs {
 public:
  DeviceBlobs(c10::Device device, uint64_t budget_bytes);

  uint64_t budget_bytes() const { return budget_bytes_; }

  // Starts the upload unless the blob is there. `memory` is not read once this returns.
  void Prefetch(const opjudge_v1_Blob& blob, const std::byte* memory) { Hold(blob, memory); }
  // The bytes, for work that the current stream gets from now on.
  at::Tensor Get(const opjudge_v1_Blob& blob, const std::byte* memory);

  void Clear();

 private:
  // The front end has checked the hash. But the memory of a stream that has ended may change under
  // an upload, so a copy serves only its own stream.
  using Key = std::pair<const std::byte*, std::string>;
  struct Copy {
    Key key;
    at::Tensor bytes;
    c10::Event arrived;
  };
  struct Stage {
    at::Tensor pinned;
    c10::Event emptied;
  };

  const Copy& Hold(const opjudge_v1_Blob& blob, const std::byte* memory);
  at::Tensor Upload(const std::byte* data, int64_t size);

  const c10::Device device_;
  const uint64_t budget_bytes_;
  const c10::Stream uploads_;
  std::vector<Stage> stages_;
  std::size_t next_stage_ = 0;

  std::list<Copy> copies_;  // the one used last comes first
  std::map<Key, std::list<Copy>::iterator> index_;
  uint64_t held_bytes_ = 0;
};

}  // namespace opjudge
