#include "client/transport/stream.h"

#include <cstring>
#include <thread>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "common/substitute.h"
#include "common/wire/limits.h"

namespace opjudge {
namespace {

// Equal blobs travel once, such as an input and its copy from after the call.
uint64_t DistinctBytes(const v1::Call& call) {
  absl::flat_hash_set<std::string_view> hashes;
  uint64_t bytes = 0;
  for (const v1::Blob& blob : call.blobs()) {
    if (hashes.insert(blob.hash()).second) bytes += WindowCharge(blob.size());
  }
  return bytes;
}

}  // namespace

absl::Status Interrupted() {
  return absl::CancelledError("interrupted before every call had its verdict");
}

Stream::Stream(const Connection& connection, std::stop_token abort)
    : connection_(connection),
      abort_(std::move(abort)),
      cancel_on_abort_(abort_, [this] { Cancel(); }) {}

bool Stream::Open(const v1::Hello& hello) {
  rpc_ = connection_.stub().Judge(&context_);
  v1::JudgeRequest request;
  *request.mutable_hello() = hello;
  v1::JudgeResponse response;
  if (!rpc_->Write(request) || !rpc_->Read(&response)) return false;
  max_call_bytes_ = response.welcome().max_call_bytes();
  if (!connection_.embedded()) window_.emplace(response.welcome().window_bytes());
  welcomed_ = true;
  return true;
}

Stream::Outcome Stream::Run(std::shared_ptr<SharedMemory> memory, Backlog& backlog,
                            OnSettled on_settled) {
  memory_ = std::move(memory);
  backlog_ = &backlog;
  on_settled_ = std::move(on_settled);
  {
    const std::jthread receiver([&] {
      failure_ = ReceiveVerdicts();
      if (!failure_.status.ok()) Cancel();
      ended_.request_stop();
    });
    SendBacklog();
  }
  return Finish();
}

Stream::Outcome Stream::Finish() {
  absl::Status status = FromGrpc(rpc_->Finish());
  if (status.ok() && !sent_all_) status = absl::UnavailableError("the stream ended early");
  if (!failure_.status.ok()) return {failure_.status, failure_.fault, settled_any_};
  if (status.ok()) return {};
  if (abort_.stop_requested()) return {Interrupted(), Fault::kOurs};
  const bool worked = settled_any_ || (welcomed_ && sent_end_ == 0 && !sent_all_);
  if (connection_.IsTransient(status.code())) return {status, Fault::kAway, worked};
  return {connection_.Explain(status), Fault::kRefusal, settled_any_};
}

std::optional<v1::WithheldCall> Stream::Withhold(const CapturedCall& call) const {
  uint64_t bytes = 0;
  uint64_t limit = max_call_bytes_;
  for (const v1::Blob& blob : call.call->blobs()) bytes += WindowCharge(blob.size());
  if (bytes > limit && window_) bytes = DistinctBytes(*call.call);
  if (bytes <= limit) {
    // The other half is for what shares its request.
    bytes = call.message_bytes;
    limit = kMaxMessageBytes / 2;
  }
  if (bytes <= limit) return std::nullopt;
  v1::WithheldCall withheld;
  *withheld.mutable_origin() = call.call->origin();
  withheld.set_bytes(bytes);
  withheld.set_limit_bytes(limit);
  return withheld;
}

void Stream::SendBacklog() {
  RequestWriter writer(*rpc_, memory_);
  uint64_t next = 0;
  while (true) {
    const std::vector<CapturedCall> calls = backlog_->AwaitCalls(next, ended_.get_token());
    if (calls.empty()) break;
    for (const CapturedCall& call : calls) {
      if (!SendCall(call, writer)) return;
    }
    if (!writer.Flush()) return;
  }
  if (ended_.stop_requested()) return;
  sent_all_ = true;
  if (std::optional<v1::Account> account = backlog_->account()) {
    v1::JudgeRequest last;
    *last.mutable_account() = *std::move(account);
    rpc_->WriteLast(last, {});
  } else {
    rpc_->WritesDone();
  }
}

bool Stream::SendCall(const CapturedCall& call, RequestWriter& writer) {
  std::optional<v1::WithheldCall> withheld = Withhold(call);
  if (!withheld && window_ && !SendBlobs(*call.call, writer)) return false;
  sent_end_.store(call.sequence() + 1, std::memory_order_release);
  if (!withheld) return writer.AddCall(call);
  writer.AddWithheldCall(*std::move(withheld));
  return true;
}

bool Stream::SendBlobs(const v1::Call& call, RequestWriter& writer) {
  std::unique_lock lock(mutex_);
  const auto has_room = [&] { return window_->HasRoomFor(call); };
  if (!has_room()) {
    // The calls that take the room may still be in the writer.
    lock.unlock();
    if (!writer.Flush()) return false;
    lock.lock();
    if (!released_.wait(lock, ended_.get_token(), has_room)) return false;
  }
  window_->Admit(call, changes_);
  lock.unlock();

  writer.AddEvictions(changes_.evictions);
  for (const v1::Blob* blob : changes_.missing) {
    if (!writer.AddBlob(*blob)) return false;
  }
  return true;
}

Stream::Outcome Stream::ReceiveVerdicts() {
  while (true) {
    const std::shared_ptr<Arena> arena = NewBatchArena();
    auto* response = Arena::Create<v1::JudgeResponse>(arena.get());
    if (!rpc_->Read(response)) return {};
    if (response->has_substitute()) Fill(response->substitute());
    if (const absl::Status status = Accept(arena, *response); !status.ok()) {
      return {connection_.Explain(status), Fault::kRefusal};
    }
    if (const absl::Status status = Settle(); !status.ok()) return {status, Fault::kOurs};
    if (!response->failure().empty()) {
      return {connection_.Explain(absl::FailedPreconditionError(response->failure())),
              Fault::kRefusal};
    }
  }
}

// A call that comes from a spill has no room any more, and its process has gone on.
void Stream::Fill(const v1::Substitute& piece) {
  const std::optional<CapturedCall> call = backlog_->Unanswered(piece.sequence());
  if (!call || call->room == nullptr) return;
  const uint64_t capacity = call->room->size() - sizeof(SubstituteRoom);
  if (piece.offset() > capacity || piece.data().size() > capacity - piece.offset()) return;
  std::byte* room = memory_->data() + call->room->offset();
  std::memcpy(room + sizeof(SubstituteRoom) + piece.offset(), piece.data().data(),
              piece.data().size());
  const SubstituteRoom header{piece.offset() + piece.data().size()};
  std::memcpy(room, &header, sizeof header);
}

absl::Status Stream::Settle() {
  const std::vector<ReceivedVerdict> settled = backlog_->TakeSettled();
  if (settled.empty()) return absl::OkStatus();
  settled_any_ = true;
  std::vector<const v1::Verdict*> verdicts;
  verdicts.reserve(settled.size());
  for (const ReceivedVerdict& received : settled) verdicts.push_back(received.verdict);
  return on_settled_(verdicts);
}

absl::Status Stream::Accept(const std::shared_ptr<Arena>& arena,
                            const v1::JudgeResponse& response) {
  std::lock_guard lock(mutex_);
  for (const v1::Verdict& verdict : response.verdicts()) {
    const uint64_t sequence = verdict.origin().sequence();
    std::optional<CapturedCall> call;
    if (sequence < sent_end_.load(std::memory_order_acquire)) {
      call = backlog_->Answer({arena, &verdict});
    }
    if (!call) {
      return absl::FailedPreconditionError(
          absl::StrCat("a verdict on call ", sequence,
                       ", which awaits none; use the same version of opjudge on both sides"));
    }
    if (window_ && !Withhold(*call)) window_->Release(*call->call);
  }
  released_.notify_one();
  return absl::OkStatus();
}

}  // namespace opjudge
