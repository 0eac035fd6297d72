#include "server/service/judge_stream.h"

#include <chrono>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "server/service/validate.h"

namespace opjudge {
namespace {

// With more calls than this in hand, the server stops reading, and gRPC holds the client back.
constexpr uint64_t kMaxUnansweredCalls = 8192;
constexpr std::chrono::milliseconds kCancellationPoll{100};

}  // namespace

JudgeStream::JudgeStream(grpc::ServerContext& context, Rpc& rpc, Backend backend,
                         const std::string& owner, Sink::ClientKey client,
                         const std::string& standard, std::unique_ptr<BlobStore> blobs)
    : context_(context),
      rpc_(rpc),
      backend_(std::move(backend)),
      client_(client),
      blobs_(std::move(blobs)) {
  // The callback may outlive this stream.
  lane_ = backend_.pool.Open(
      owner, blobs_->memory(), standard,
      [&committer = backend_.committer, client, outbox = outbox_](absl::StatusOr<Batch> judged) {
        if (judged.ok()) {
          committer.Commit(client, *std::move(judged), outbox);
        } else {
          outbox->Put(judged.status());
        }
      });
}

absl::Status JudgeStream::Serve(Request first) {
  v1::JudgeResponse response;
  response.mutable_welcome()->set_window_bytes(backend_.budget.limits().window_bytes);
  response.mutable_welcome()->set_max_call_bytes(backend_.budget.limits().max_call_bytes);
  if (!rpc_.Write(response)) return absl::CancelledError("the client has gone");
  const std::jthread writer([this] { WriteResponses(); });
  const absl::Status status = ReadRequests(std::move(first));
  backend_.pool.Close(lane_);
  outbox_->Close();
  return status;
}

absl::Status JudgeStream::ReadRequests(Request request) {
  while (true) {
    v1::JudgeRequest& message = *request.message;
    absl::Status status = ApplyBlobChanges(message);
    if (status.ok()) status = AdmitCalls(request.arena, message);
    if (status.ok()) status = AwaitUnanswered(message.has_account() ? 0 : kMaxUnansweredCalls);
    if (!status.ok()) return status;
    if (message.has_account()) return backend_.sink.CloseClient(client_, message.account());
    grpc::ByteBuffer bytes;
    if (!rpc_.Read(&bytes)) return AwaitUnanswered(0);
    absl::StatusOr<Request> next = ParseRequest(bytes);
    if (!next.ok()) return next.status();
    request = *std::move(next);
  }
}

absl::Status JudgeStream::ApplyBlobChanges(v1::JudgeRequest& request) {
  for (const std::string& hash : request.evictions()) {
    if (absl::Status status = blobs_->Evict(hash); !status.ok()) return status;
  }
  for (v1::Chunk& chunk : *request.mutable_chunks()) {
    if (absl::Status status = blobs_->AddChunk(chunk); !status.ok()) return status;
    // The request lives as long as its calls, and gRPC's buffers should not.
    chunk.clear_data();
  }
  return absl::OkStatus();
}

absl::Status JudgeStream::AdmitCalls(const std::shared_ptr<Arena>& arena,
                                     v1::JudgeRequest& request) {
  Batch admitted{.arena = arena};
  Batch skipped{.arena = arena};
  admitted.calls.reserve(request.calls_size());
  for (v1::Call& call : *request.mutable_calls()) {
    if (!call.unreadable().empty()) {
      skipped.AddSkip(call.mutable_origin(), v1::CAUSE_NOT_REPLAYABLE,
                      absl::StrCat("opjudge cannot read ", call.unreadable()));
      continue;
    }
    absl::Status status = ValidateCall(call);
    if (status.ok()) status = blobs_->Pin(call);
    if (status.ok()) {
      admitted.calls.push_back(&call);
    } else if (absl::IsInvalidArgument(status)) {
      skipped.AddSkip(call.mutable_origin(), v1::CAUSE_INVALID_CALL, std::string(status.message()));
    } else {
      return status;
    }
  }
  for (v1::WithheldCall& call : *request.mutable_withheld_calls()) {
    skipped.AddSkip(call.mutable_origin(), v1::CAUSE_RESOURCE_LIMIT,
                    absl::StrCat("the call takes ", call.bytes(),
                                 " bytes, and the server accepts at most ", call.limit_bytes()));
  }
  {
    std::lock_guard lock(mutex_);
    unanswered_ += admitted.calls.size() + skipped.verdicts.size();
  }
  if (!admitted.calls.empty()) backend_.pool.Submit(lane_, std::move(admitted));
  if (!skipped.verdicts.empty()) backend_.committer.Commit(client_, std::move(skipped), outbox_);
  return absl::OkStatus();
}

absl::Status JudgeStream::AwaitUnanswered(uint64_t at_most) {
  std::unique_lock lock(mutex_);
  while (failure_.ok() && unanswered_ > at_most) {
    if (context_.IsCancelled()) return absl::CancelledError("the stream was cancelled");
    changed_.wait_for(lock, kCancellationPoll);
  }
  return failure_;
}

void JudgeStream::WriteResponses() {
  absl::Status status;
  while (status.ok()) {
    const std::vector<absl::StatusOr<Batch>> stored = outbox_->TakeAll();
    if (stored.empty()) return;
    status = WriteVerdicts(stored);
  }
  std::lock_guard lock(mutex_);
  failure_ = status;
  changed_.notify_one();
}

absl::Status JudgeStream::WriteVerdicts(std::span<const absl::StatusOr<Batch>> stored) {
  Arena arena;
  auto* response = Arena::Create<v1::JudgeResponse>(&arena);
  absl::Status failure;
  for (const absl::StatusOr<Batch>& batch : stored) {
    failure.Update(batch.status());
    if (!batch.ok()) continue;
    // Before the client learns of it, since it may then evict.
    for (const v1::Call* call : batch->calls) blobs_->Unpin(*call);
    for (v1::Verdict* verdict : batch->verdicts) {
      response->mutable_verdicts()->UnsafeArenaAddAllocated(verdict);
    }
  }
  // The stream's status would come too late: the reader may be waiting for the client's next word.
  response->set_failure(failure.message());
  if (!rpc_.Write(*response)) return absl::CancelledError("the client has gone");

  std::lock_guard lock(mutex_);
  unanswered_ -= response->verdicts_size();
  changed_.notify_one();
  return failure;
}

}  // namespace opjudge
