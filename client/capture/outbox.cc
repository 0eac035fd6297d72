#include "client/capture/outbox.h"

#include <sys/mman.h>

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <utility>

#include "common/memory_share.h"
#include "common/random_id.h"
#include "common/upb.h"
#include "proto/opjudge/v1/local.upb.h"

namespace opjudge {
namespace {

// A single call may exceed this, once all before it are released.
constexpr uint64_t kWindowBytes = uint64_t{512} << 20;
constexpr std::size_t kWindowCalls = 8192;
// The memory that is kept for reuse. Blocks of many sizes leave gaps.
constexpr uint64_t kKeptBytes = 2 * kWindowBytes;

constexpr std::string_view kAgentGone = "opjudge's agent has ended; was it killed?";

// How soon a sleeper notices that the agent has died.
constexpr std::chrono::milliseconds kPatience{200};

// A program may outlive a signal, so a wait that is about to end anyway should cost it no calls.
constexpr std::chrono::seconds kStallAfterInterruption{1};

std::string_view Serialize(const opjudge_v1_CaptureMessage* message, upb_Arena* arena) {
  std::size_t size = 0;
  const char* bytes = opjudge_v1_CaptureMessage_serialize(message, arena, &size);
  if (bytes == nullptr) throw std::length_error("the call is too large or too deeply nested");
  return {bytes, size};
}

}  // namespace

Outbox::Stalled::Stalled()
    : std::runtime_error("the training was held back for too long; check on the server") {}

Outbox::Outbox(std::string_view agent)
    : client_(RandomId()),
      channel_(Channel::Connect(agent)),
      memory_(SharedMemory::Create(Ledger::kBytes + WithinLimits(kCallCapacityBytes))),
      ledger_(Ledger::In(*memory_)),
      allocator_(*memory_, Ledger::kBytes, kKeptBytes) {
  const Arena arena = NewArena();
  opjudge_v1_CaptureMessage* hello = opjudge_v1_CaptureMessage_new(arena.get());
  opjudge_v1_CaptureMessage_set_client(hello, Borrow(client_));
  if (!channel_.Send(Serialize(hello, arena.get()), memory_->fd())) ledger_.Abandon(kAgentGone);
}

Outbox::~Outbox() { channel_.Shutdown(); }

void Outbox::HoldUntil(const auto& has_room) {
  Reclaim();
  if (has_room()) return;
  const auto start = std::chrono::steady_clock::now();
  const uint32_t earlier_interruptions = ledger_.interruptions();
  bool found_room = false;
  while (!stalled()) {
    ledger_.AwaitRelease(sent_ - unreleased_.size() + 1, kPatience);
    Reclaim();
    found_room = has_room();
    if (found_room) break;
    CheckOnAgent();
    const auto held = std::chrono::steady_clock::now() - start;
    const std::chrono::milliseconds limit = ledger_.max_stall();
    const bool limited = limit.count() > 0;
    const bool interrupted = ledger_.interruptions() != earlier_interruptions;
    if (limited && 2 * held >= limit) ledger_.SetPressed(true);
    if ((limited && held >= limit) || (interrupted && held >= kStallAfterInterruption)) {
      stalled_until_ = sent_;
    }
  }
  ledger_.SetPressed(false);
  if (!found_room) throw Stalled();
}

Outbox::Block Outbox::Reserve(uint64_t size) {
  const std::scoped_lock lock(mutex_);
  std::optional<uint64_t> offset;
  // Only calls that were sent are waited for: blocks that are still being filled, perhaps by this
  // very thread, would never come free.
  HoldUntil([&] {
    if (unreleased_.empty() || allocator_.used_bytes() + size <= kWindowBytes) {
      offset = allocator_.Allocate(size);
    }
    return offset.has_value() || unreleased_.empty();
  });
  if (!offset) throw std::length_error("the call's tensors exceed opjudge's shared memory");
  Populate(*offset + size);
  return {*offset, size};
}

// Fresh pages cost less in one call than in a fault each. A kernel that refuses leaves the faults.
void Outbox::Populate(uint64_t end) {
  constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE, which the oldest headers lack
  constexpr uint64_t kStride = uint64_t{256} << 10;
  if (end <= populated_end_) return;
  // Past that, the allocator gives pages back as they come free.
  const uint64_t kept_end = std::min(Ledger::kBytes + kKeptBytes, memory_->size());
  end = std::min((end + kStride - 1) / kStride * kStride, kept_end);
  if (end <= populated_end_) return;
  madvise(memory_->data() + populated_end_, end - populated_end_, kPopulateWrite);
  populated_end_ = end;
}

void Outbox::Release(const Block& block) {
  const std::scoped_lock lock(mutex_);
  allocator_.Free(block.offset, block.size);
}

uint64_t Outbox::Send(opjudge_v1_Call* call, upb_Arena* arena, std::vector<Block> blocks,
                      const Wishes& wishes) {
  const auto describe = [](const Block& block, opjudge_v1_Blob* blob) {
    opjudge_v1_Blob_set_offset(blob, block.offset);
    opjudge_v1_Blob_set_size(blob, block.size);
  };
  for (const Block& block : blocks) describe(block, opjudge_v1_Call_add_blobs(call, arena));
  opjudge_v1_CaptureMessage* message = opjudge_v1_CaptureMessage_new(arena);
  opjudge_v1_CaptureMessage_set_call(message, call);
  opjudge_v1_CaptureMessage_set_urgent(message, wishes.urgent);
  if (wishes.room) describe(*wishes.room, opjudge_v1_CaptureMessage_mutable_room(message, arena));

  const std::scoped_lock lock(mutex_);
  HoldUntil([&] { return unreleased_.size() < kWindowCalls; });
  opjudge_v1_Origin_set_sequence(opjudge_v1_Call_mutable_origin(call, arena), sent_);
  if (!channel_.Send(Serialize(message, arena))) ledger_.Abandon(kAgentGone);
  unreleased_.push_back(std::move(blocks));
  return sent_++;
}

bool Outbox::HoldForVerdict(uint64_t sequence) {
  const std::scoped_lock lock(mutex_);
  HoldUntil([&] { return sequence < sent_ - unreleased_.size(); });
  return sequence < ledger_.settled();
}

void Outbox::ReleaseAfter(std::optional<uint64_t> sequence, const Block& block) {
  const std::scoped_lock lock(mutex_);
  const uint64_t oldest = sent_ - unreleased_.size();
  if (!sequence || *sequence < oldest) return allocator_.Free(block.offset, block.size);
  unreleased_[*sequence - oldest].push_back(block);
}

void Outbox::NoteLoss(const std::exception& cause) {
  if (dynamic_cast<const Stalled*>(&cause) != nullptr) {
    Count(opjudge_v1_TALLY_KIND_STALLED, "calls that could wait no longer");
  }
  const std::scoped_lock lock(tallies_mutex_);
  if (first_loss_.empty()) first_loss_ = cause.what();
}

void Outbox::Count(opjudge_v1_TallyKind kind, std::string_view what, uint64_t count) {
  FindTally(kind, what).count.fetch_add(count, std::memory_order_relaxed);
}

Ledger::Tally& Outbox::FindTally(opjudge_v1_TallyKind kind, std::string_view what) {
  // Each kind keeps to its share of the ledger, so that there is always room for "others".
  constexpr std::size_t kShare = Ledger::kMaxTallies / opjudge_v1_TALLY_KIND_REPLACEMENT_LOST - 1;
  const std::scoped_lock lock(tallies_mutex_);
  auto& of_kind = tallies_[kind];
  if (of_kind.size() >= kShare && !of_kind.contains(what)) what = "others";
  auto tally = of_kind.find(what);
  if (tally == of_kind.end()) tally = of_kind.emplace(what, ledger_.AddTally(kind, what)).first;
  return *tally->second;
}

uint64_t Outbox::Flush() {
  const Arena arena = NewArena();
  opjudge_v1_CaptureMessage* message = opjudge_v1_CaptureMessage_new(arena.get());
  opjudge_v1_CaptureMessage_set_urgent(message, true);
  const std::scoped_lock lock(mutex_);
  if (ledger_.settled() < sent_) channel_.Send(Serialize(message, arena.get()));
  return sent_;
}

bool Outbox::Await(uint64_t calls, std::chrono::milliseconds timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  while (ledger_.settled() < calls) {
    if (ledger_.verdicts_ended()) throw std::runtime_error(ledger_.reason());
    if (std::chrono::steady_clock::now() >= deadline) return false;
    ledger_.Await(calls, std::min(timeout, kPatience));
    if (ledger_.settled() < calls) CheckOnAgent();
  }
  const std::scoped_lock lock(tallies_mutex_);
  if (!first_loss_.empty()) throw std::runtime_error("calls were not judged: " + first_loss_);
  return true;
}

void Outbox::Reclaim() {
  const uint64_t released = abandoned() ? sent_ : ledger_.released();
  for (; sent_ - unreleased_.size() < released; unreleased_.pop_front()) {
    for (const Block& block : unreleased_.front()) allocator_.Free(block.offset, block.size);
  }
}

void Outbox::CheckOnAgent() {
  if (!channel_.PeerIsRunning()) ledger_.Abandon(kAgentGone);
}

}  // namespace opjudge
