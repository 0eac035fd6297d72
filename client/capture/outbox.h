// One process's line to the agent: the shared memory for blobs, and the channel for calls.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "common/block_allocator.h"
#include "common/channel.h"
#include "common/ledger.h"
#include "common/shared_memory.h"
#include "proto/opjudge/v1/account.upb.h"
#include "proto/opjudge/v1/call.upb.h"

namespace opjudge {

// Holds the caller back while the agent needs too much of the memory, but no longer than the
// ledger's limit. Safe to call from many threads.
class Outbox {
 public:
  // What `Reserve` and `Send` throw in place of waiting any longer.
  struct Stalled : std::runtime_error {
    Stalled();
  };

  struct Block {
    uint64_t offset;
    uint64_t size;
  };

  struct Wishes {
    // Someone waits for the verdict.
    bool urgent = false;
    // For the call's substitute.
    std::optional<Block> room;
  };

  // Connects to the agent of that name. Throws std::system_error.
  explicit Outbox(std::string_view agent);
  ~Outbox();

  // Throws std::length_error if the call cannot fit. The block is the caller's until `Send` or
  // `Release`.
  Block Reserve(uint64_t size);
  void Release(const Block& block);
  std::byte* data(const Block& block) const { return memory_->data() + block.offset; }

  // Gives the call the next sequence number, which it returns, and takes `blocks` as its blobs.
  uint64_t Send(opjudge_v1_Call* call, upb_Arena* arena, std::vector<Block> blocks,
                const Wishes& wishes);
  // Waits as for room, and returns whether that call has its verdict. It has none if it was
  // spilled.
  bool HoldForVerdict(uint64_t sequence);
  // Releases the block once the agent is done with that call, if there is one.
  void ReleaseAfter(std::optional<uint64_t> sequence, const Block& block);

  // Tells the agent that someone waits. Returns how many calls were sent so far.
  uint64_t Flush();
  // True once the first `calls` calls have their verdicts. Throws std::runtime_error if they never
  // will, or if a call was lost.
  bool Await(uint64_t calls, std::chrono::milliseconds timeout);

  // Keeps the reason why a call that was counted as captured could not be sent.
  void NoteLoss(const std::exception& cause);

  void Count(opjudge_v1_TallyKind kind, std::string_view what, uint64_t count = 1);
  // Starts the tally at 0 if it is new.
  Ledger::Tally& FindTally(opjudge_v1_TallyKind kind, std::string_view what);

  // Whether the agent has given up or gone, so that copying a call would be wasted.
  bool abandoned() const { return ledger_.abandoned(); }
  // True from a wait that ran out until the agent has released all that was sent before it.
  bool stalled() const { return ledger_.released() < stalled_until_; }
  Ledger& ledger() const { return ledger_; }
  const std::string& client() const { return client_; }

 private:
  void Reclaim();
  void HoldUntil(const auto& has_room);
  void CheckOnAgent();
  void Populate(uint64_t end);

  const std::string client_;
  // Before the memory: a channel that ends unused tells the agent that a process goes unchecked.
  Channel channel_;
  const std::shared_ptr<SharedMemory> memory_;
  Ledger& ledger_;

  std::atomic<uint64_t> stalled_until_ = 0;

  std::mutex mutex_;  // guards sending, and what follows
  BlockAllocator allocator_;
  uint64_t populated_end_ = Ledger::kBytes;
  uint64_t sent_ = 0;
  std::deque<std::vector<Block>> unreleased_;  // the blobs of the last calls that were sent

  // Apart from `mutex_`, so that counting never waits for the server.
  std::mutex tallies_mutex_;
  std::string first_loss_;
  std::map<opjudge_v1_TallyKind, std::map<std::string, Ledger::Tally*, std::less<>>> tallies_;
};

}  // namespace opjudge
