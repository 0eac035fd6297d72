#include "client/transport/stream.h"

#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/wire/limits.h"

namespace opjudge {

Stream::Stream(const Connection& connection, std::shared_ptr<SharedMemory> memory, Backlog& backlog,
               OnSettled on_settled)
    : connection_(connection),
      memory_(std::move(memory)),
      backlog_(backlog),
      on_settled_(std::move(on_settled)) {}

Stream::Outcome Stream::Run(const v1::Hello& hello, const std::stop_token& abort) {
  const std::stop_callback cancel(abort, [this] { context_.TryCancel(); });
  rpc_ = connection_.stub().Judge(&context_);
  const bool welcomed = Greet(hello);
  absl::Status failure;
  if (welcomed) {
    const std::jthread receiver([&] {
      failure = ReceiveVerdicts();
      if (!failure.ok()) context_.TryCancel();
      ended_.request_stop();
    });
    SendBacklog();
  }
  absl::Status status = FromGrpc(rpc_->Finish());
  if (!failure.ok()) return {.status = failure};
  if (status.ok() && !sent_account_) status = absl::UnavailableError("the stream ended early");
  if (status.ok()) return {};
  if (!connection_.IsTransient(status.code())) return {.status = connection_.Explain(status)};
  return {.status = status,
          .transient = true,
          .server_worked = welcomed && (answered_ || sent_end_ == 0)};
}

bool Stream::Greet(const v1::Hello& hello) {
  v1::JudgeRequest request;
  *request.mutable_hello() = hello;
  v1::JudgeResponse response;
  if (!rpc_->Write(request) || !rpc_->Read(&response)) return false;
  max_call_bytes_ = response.welcome().max_call_bytes();
  if (!connection_.embedded()) window_.emplace(response.welcome().window_bytes());
  return true;
}

std::optional<v1::WithheldCall> Stream::Withhold(const CapturedCall& call) const {
  uint64_t bytes = 0;
  uint64_t limit = max_call_bytes_;
  for (const v1::Blob& blob : call.call->blobs()) bytes += WindowCharge(blob.size());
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
    const std::vector<CapturedCall> calls = backlog_.AwaitCalls(next, ended_.get_token());
    if (calls.empty()) break;
    for (const CapturedCall& call : calls) {
      if (!SendCall(call, writer)) return;
    }
    if (!writer.Flush()) return;
  }
  if (ended_.stop_requested()) return;
  v1::JudgeRequest last;
  *last.mutable_account() = backlog_.account().value();
  sent_account_ = true;
  rpc_->WriteLast(last, {});
}

bool Stream::SendCall(const CapturedCall& call, RequestWriter& writer) {
  std::optional<v1::WithheldCall> withheld = Withhold(call);
  if (!withheld && window_ && !SendBlobs(*call.call, writer)) return false;
  sent_end_.store(call.call->origin().sequence() + 1, std::memory_order_release);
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

absl::Status Stream::ReceiveVerdicts() {
  while (true) {
    const std::shared_ptr<Arena> arena = NewBatchArena();
    auto* response = Arena::Create<v1::JudgeResponse>(arena.get());
    if (!rpc_->Read(response)) return absl::OkStatus();
    if (absl::Status status = Accept(arena, *response); !status.ok()) {
      return connection_.Explain(status);
    }
    const std::vector<ReceivedVerdict> settled = backlog_.TakeSettled();
    if (!settled.empty()) {
      if (absl::Status status = on_settled_(settled); !status.ok()) return status;
    }
    if (!response->failure().empty()) {
      return connection_.Explain(absl::FailedPreconditionError(response->failure()));
    }
  }
}

absl::Status Stream::Accept(const std::shared_ptr<Arena>& arena,
                            const v1::JudgeResponse& response) {
  std::lock_guard lock(mutex_);
  for (const v1::Verdict& verdict : response.verdicts()) {
    const uint64_t sequence = verdict.origin().sequence();
    std::optional<CapturedCall> call;
    if (sequence < sent_end_.load(std::memory_order_acquire)) {
      call = backlog_.Answer({arena, &verdict});
    }
    if (!call) {
      return absl::FailedPreconditionError(
          absl::StrCat("a verdict on call ", sequence,
                       ", which awaits none; use the same version of opjudge on both sides"));
    }
    if (window_ && !Withhold(*call)) window_->Release(*call->call);
    answered_ = true;
  }
  released_.notify_one();
  return absl::OkStatus();
}

}  // namespace opjudge
