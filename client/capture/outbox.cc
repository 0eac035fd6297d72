#include "client/capture/outbox.h"

#include <sys/resource.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "common/random_id.h"
#include "common/upb.h"
#include "proto/opjudge/v1/local.upb.h"

namespace opjudge {
namespace {

constexpr std::string_view kAgentGone = "opjudge's agent has ended; was it killed?";

// How soon a sleeper notices that the agent has died.
constexpr std::chrono::milliseconds kPatience{200};

// A small share, since the agent and the workers map the memory of every rank under the same limit.
uint64_t WithinLimits(uint64_t bytes) {
  for (const auto resource : {RLIMIT_AS, RLIMIT_FSIZE}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) == 0) bytes = std::min<uint64_t>(bytes, limit.rlim_cur / 16);
  }
  return bytes;
}

std::string_view Serialize(const opjudge_v1_CaptureMessage* message, upb_Arena* arena) {
  std::size_t size = 0;
  const char* bytes = opjudge_v1_CaptureMessage_serialize(message, arena, &size);
  if (bytes == nullptr) throw std::length_error("the call is too large or too deeply nested");
  return {bytes, size};
}

}  // namespace

Outbox::Outbox(std::string_view agent, const Options& options)
    : options_(options),
      client_(RandomId()),
      channel_(Channel::Connect(agent)),
      memory_(SharedMemory::Create(Ledger::kBytes + WithinLimits(options.capacity_bytes))),
      ledger_(Ledger::In(*memory_)),
      // Twice the window, since blocks of many sizes leave gaps.
      allocator_(*memory_, Ledger::kBytes, 2 * options.window_bytes) {
  const Arena arena = NewArena();
  opjudge_v1_CaptureMessage* hello = opjudge_v1_CaptureMessage_new(arena.get());
  opjudge_v1_CaptureMessage_set_client(hello, Borrow(client_));
  if (!channel_.Send(Serialize(hello, arena.get()), memory_->fd())) ledger_.Abandon(kAgentGone);
}

Outbox::~Outbox() { channel_.Shutdown(); }

Outbox::Block Outbox::Reserve(uint64_t size) {
  const std::scoped_lock lock(mutex_);
  // Only calls that were sent are waited for: blocks that are still being filled, perhaps by this
  // very thread, would never come free.
  for (Reclaim();; Reclaim()) {
    if (unsettled_.empty() || allocator_.used_bytes() + size <= options_.window_bytes) {
      if (const auto offset = allocator_.Allocate(size)) return {*offset, size};
    }
    if (unsettled_.empty()) {
      throw std::length_error("the call's tensors exceed opjudge's shared memory");
    }
    Sleep(sent_ - unsettled_.size() + 1, kPatience);
  }
}

void Outbox::Release(const Block& block) {
  const std::scoped_lock lock(mutex_);
  allocator_.Free(block.offset, block.size);
}

uint64_t Outbox::Send(opjudge_v1_Call* call, upb_Arena* arena, std::vector<Block> blocks,
                      bool urgent) {
  for (const Block& block : blocks) {
    opjudge_v1_Blob* blob = opjudge_v1_Call_add_blobs(call, arena);
    opjudge_v1_Blob_set_offset(blob, block.offset);
    opjudge_v1_Blob_set_size(blob, block.size);
  }
  opjudge_v1_CaptureMessage* message = opjudge_v1_CaptureMessage_new(arena);
  opjudge_v1_CaptureMessage_set_call(message, call);
  opjudge_v1_CaptureMessage_set_urgent(message, urgent);

  const std::scoped_lock lock(mutex_);
  for (Reclaim(); unsettled_.size() >= options_.window_calls; Reclaim()) {
    Sleep(sent_ - unsettled_.size() + 1, kPatience);
  }
  opjudge_v1_Origin_set_sequence(opjudge_v1_Call_mutable_origin(call, arena), sent_);
  if (!channel_.Send(Serialize(message, arena))) ledger_.Abandon(kAgentGone);
  unsettled_.push_back(std::move(blocks));
  return sent_++;
}

void Outbox::NoteLoss(std::string_view reason) {
  const std::scoped_lock lock(mutex_);
  if (first_loss_.empty()) first_loss_ = reason;
}

void Outbox::Count(opjudge_v1_TallyKind kind, std::string_view what, uint64_t count) {
  // Each kind keeps to its share of the ledger, so that there is always room for "others".
  constexpr std::size_t kShare = Ledger::kMaxTallies / 5 - 1;
  const std::scoped_lock lock(tallies_mutex_);
  auto& of_kind = tallies_[kind];
  if (of_kind.size() >= kShare && !of_kind.contains(what)) what = "others";
  auto tally = of_kind.find(what);
  if (tally == of_kind.end()) tally = of_kind.emplace(what, ledger_.AddTally(kind, what)).first;
  tally->second->count.fetch_add(count, std::memory_order_relaxed);
}

uint64_t Outbox::Flush() {
  const Arena arena = NewArena();
  opjudge_v1_CaptureMessage* message = opjudge_v1_CaptureMessage_new(arena.get());
  opjudge_v1_CaptureMessage_set_urgent(message, true);
  const std::scoped_lock lock(mutex_);
  if (!first_loss_.empty()) throw std::runtime_error("calls were not judged: " + first_loss_);
  if (ledger_.settled() < sent_) channel_.Send(Serialize(message, arena.get()));
  return sent_;
}

bool Outbox::Await(uint64_t calls, std::chrono::milliseconds timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  while (ledger_.settled() < calls) {
    if (abandoned()) throw std::runtime_error(ledger_.reason());
    if (std::chrono::steady_clock::now() >= deadline) return false;
    Sleep(calls, std::min(timeout, kPatience));
  }
  return true;
}

void Outbox::Reclaim() {
  const uint64_t settled = abandoned() ? sent_ : ledger_.settled();
  for (; sent_ - unsettled_.size() < settled; unsettled_.pop_front()) {
    for (const Block& block : unsettled_.front()) allocator_.Free(block.offset, block.size);
  }
}

void Outbox::Sleep(uint64_t calls, std::chrono::milliseconds timeout) {
  ledger_.Await(calls, timeout);
  if (ledger_.settled() < calls && !channel_.PeerIsRunning()) ledger_.Abandon(kAgentGone);
}

}  // namespace opjudge
