#include "client/transport/player.h"

#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/ledger.h"
#include "common/memory_share.h"

namespace opjudge {
namespace {

// One larger call may go alone.
constexpr uint64_t kWindowBytes = uint64_t{256} << 20;
constexpr size_t kWindowCalls = 8192;
constexpr size_t kBatchCalls = 256;
constexpr uint64_t kBatchBytes = uint64_t{2} << 20;

}  // namespace

absl::StatusOr<std::unique_ptr<Player>> Player::Create() {
  try {
    return std::unique_ptr<Player>(
        new Player(SharedMemory::Create(Ledger::kBytes + WithinLimits(kCallCapacityBytes))));
  } catch (const std::system_error& error) {
    return absl::ResourceExhaustedError(absl::StrCat(
        error.what(), "; raise the limits on address space, file size and open files"));
  }
}

// An embedded server expects blobs past the place of a ledger.
Player::Player(std::shared_ptr<SharedMemory> memory)
    : memory_(std::move(memory)), allocator_(*memory_, Ledger::kBytes, 2 * kWindowBytes) {}

Stream::Outcome Player::Play(recording::Reader& reader, Stream& stream,
                             const Stream::OnSettled& on_settled) {
  const std::jthread feeder([&](const std::stop_token& stop) { Feed(reader, stop); });
  return stream.Run(memory_, backlog_, [&](std::span<const v1::Verdict* const> verdicts) {
    FreeOldest(verdicts.size());
    return on_settled(verdicts);
  });
}

void Player::Feed(recording::Reader& reader, const std::stop_token& stop) {
  std::vector<CapturedCall> batch;
  uint64_t batch_bytes = 0;
  while (const std::optional<recording::Reader::Sizes> sizes = reader.Next()) {
    // The description lives elsewhere, but counts against the window too.
    const uint64_t size = sizes->blob_bytes + sizes->message_bytes;
    const std::optional<uint64_t> offset = Reserve(size, batch, stop);
    if (stop.stop_requested()) return;
    if (!offset) {
      reader.Skip("it exceeds the memory for one call; raise `ulimit -v` and `-f`");
      continue;
    }
    if (batch.empty()) batch_bytes = 0;
    std::shared_ptr<Arena> arena = batch.empty() ? NewBatchArena() : batch.back().arena;
    auto* call = Arena::Create<v1::Call>(arena.get());
    if (!reader.Load(*call, memory_->data(), *offset)) {
      FreeNewest();
      continue;
    }
    batch.push_back({std::move(arena), call, sizes->message_bytes});
    batch_bytes += size;
    if (batch.size() == kBatchCalls || batch_bytes >= kBatchBytes) backlog_.Append(batch);
  }
  backlog_.Append(batch);
  backlog_.Close(reader.end() ? std::optional(reader.end()->account()) : std::nullopt);
}

std::optional<uint64_t> Player::Reserve(uint64_t size, std::vector<CapturedCall>& batch,
                                        const std::stop_token& stop) {
  std::optional<uint64_t> offset;
  const auto decided = [&] {
    if (blocks_.empty() ||
        (blocks_.size() < kWindowCalls && allocator_.used_bytes() + size <= kWindowBytes)) {
      offset = allocator_.Allocate(size);
    }
    return offset.has_value() || blocks_.empty();
  };
  std::unique_lock lock(mutex_);
  if (!decided()) {
    backlog_.Append(batch);
    freed_.wait(lock, stop, decided);
  }
  if (offset) blocks_.push_back({*offset, size});
  return offset;
}

void Player::FreeNewest() {
  std::lock_guard lock(mutex_);
  allocator_.Free(blocks_.back().offset, blocks_.back().size);
  blocks_.pop_back();
}

void Player::FreeOldest(size_t count) {
  std::lock_guard lock(mutex_);
  for (; count > 0; --count, blocks_.pop_front()) {
    allocator_.Free(blocks_.front().offset, blocks_.front().size);
  }
  freed_.notify_one();
}

}  // namespace opjudge
