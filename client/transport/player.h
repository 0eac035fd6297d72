#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>

#include "absl/status/statusor.h"
#include "client/transport/backlog.h"
#include "client/transport/recording/reader.h"
#include "client/transport/stream.h"
#include "common/block_allocator.h"
#include "common/shared_memory.h"

namespace opjudge {

// Feeds one stream from a recording as a captured process would, through a bounded shared memory.
class Player {
 public:
  static absl::StatusOr<std::unique_ptr<Player>> Create();

  const std::shared_ptr<SharedMemory>& memory() const { return memory_; }

  // Sends the reader's calls on an open stream, and its account if it has one. Call it once.
  Stream::Outcome Play(recording::Reader& reader, Stream& stream,
                       const Stream::OnSettled& on_settled);

 private:
  struct Block {
    uint64_t offset;
    uint64_t size;
  };

  explicit Player(std::shared_ptr<SharedMemory> memory);

  void Feed(recording::Reader& reader, const std::stop_token& stop);
  // Hands `batch` on before it waits. Empty if stopped, or if the size can never fit.
  std::optional<uint64_t> Reserve(uint64_t size, std::vector<CapturedCall>& batch,
                                  const std::stop_token& stop);
  void FreeNewest();
  void FreeOldest(size_t count);

  const std::shared_ptr<SharedMemory> memory_;
  Backlog backlog_;

  std::mutex mutex_;  // guards what follows
  std::condition_variable_any freed_;
  BlockAllocator allocator_;
  std::deque<Block> blocks_;  // one for each unsettled call
};

}  // namespace opjudge
