#include "client/transport/intake.h"

#include <chrono>
#include <cstdint>
#include <memory>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/substitute.h"
#include "common/wire/blob_hash.h"
#include "proto/opjudge/v1/local.pb.h"

namespace opjudge {
namespace {

// A batch wakes half a dozen threads on its way, which costs far more than a small call does. So a
// small batch waits once for more, and a large one leaves at once.
constexpr size_t kSmallBatchCalls = 64;
constexpr size_t kLargeBatchCalls = 512;
constexpr uint64_t kLargeBatchBytes = uint64_t{2} << 20;
constexpr std::chrono::microseconds kLinger{500};
constexpr std::chrono::milliseconds kNoWait{0};

absl::Status Garbled(std::string_view what) {
  return absl::DataLossError(absl::StrCat("the captured process sent ", what,
                                          "; use the same opjudge for the command and in Python"));
}

class Intake {
 public:
  Intake(Channel& channel, const SharedMemory& memory, Hashing hashing)
      : channel_(channel), memory_(memory), hashing_(hashing) {}

  // Adds no call if the channel has ended.
  absl::Status GatherBatch(std::vector<CapturedCall>& calls) {
    arena_ = NewBatchArena();
    bytes_ = 0;
    urgent_ = false;
    absl::Status status = Drain(Channel::kForever, calls);
    if (status.ok() && !urgent_ && !channel_.ended() && calls.size() < kSmallBatchCalls &&
        bytes_ < kLargeBatchBytes) {
      std::this_thread::sleep_for(kLinger);
      status = Drain(kNoWait, calls);
    }
    return status;
  }

  bool urgent() const { return urgent_; }

 private:
  absl::Status Drain(std::chrono::milliseconds timeout, std::vector<CapturedCall>& calls) {
    while (calls.size() < kLargeBatchCalls && bytes_ < kLargeBatchBytes) {
      const auto message = channel_.Receive(std::exchange(timeout, kNoWait));
      if (!message) break;
      ABSL_RETURN_IF_ERROR(Accept(*message, calls));
    }
    return absl::OkStatus();
  }

  absl::Status Accept(std::string_view bytes, std::vector<CapturedCall>& calls) {
    auto* message = Arena::Create<v1::CaptureMessage>(arena_.get());
    if (!message->ParseFromString(bytes)) return Garbled("a message that cannot be parsed");
    urgent_ |= message->urgent();
    if (!message->has_call()) return absl::OkStatus();

    v1::Call* call = message->mutable_call();
    if (call->origin().sequence() != next_sequence_++) return Garbled("a call out of order");
    for (v1::Blob& blob : *call->mutable_blobs()) {
      if (!IsInside(blob)) return Garbled("a tensor outside its memory");
      bytes_ += blob.size();
      if (hashing_ == Hashing::kOn) Hash(blob);
    }
    const v1::Blob* room = message->has_room() ? &message->room() : nullptr;
    if (room != nullptr && (!IsInside(*room) || room->size() < sizeof(SubstituteRoom))) {
      return Garbled("a tensor outside its memory");
    }
    calls.push_back({arena_, call, bytes.size(), room});
    return absl::OkStatus();
  }

  bool IsInside(const v1::Blob& blob) const {
    return blob.offset() <= memory_.size() && blob.size() <= memory_.size() - blob.offset();
  }

  void Hash(v1::Blob& blob) const {
    const auto* values = reinterpret_cast<const char*>(memory_.data() + blob.offset());
    blob.set_hash(HashOf(HashBlob({values, blob.size()})));
  }

  Channel& channel_;
  const SharedMemory& memory_;
  const Hashing hashing_;
  uint64_t next_sequence_ = 0;

  // Of the batch being gathered.
  std::shared_ptr<Arena> arena_;
  uint64_t bytes_ = 0;
  bool urgent_ = false;
};

}  // namespace

absl::Status TakeInCalls(Channel& channel, const SharedMemory& memory, Hashing hashing,
                         Backlog& backlog) {
  Intake intake(channel, memory, hashing);
  std::vector<CapturedCall> calls;
  absl::Status status;
  bool more = true;
  while (status.ok() && more) {
    status = intake.GatherBatch(calls);
    more = !calls.empty() || !channel.ended();
    backlog.Append(calls);
    if (intake.urgent()) backlog.MarkAwaited();
  }
  return status;
}

}  // namespace opjudge
