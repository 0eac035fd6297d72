#include "server/service/judge_stream.h"

#include <chrono>
#include <thread>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "grpc/grpc.h"
#include "server/service/telemetry.h"

namespace opjudge {
namespace {

// With more than this in hand, the server stops reading, and gRPC holds the client back.
constexpr uint64_t kMaxUnansweredCalls = 8192;
constexpr uint64_t kMaxUnansweredBytes = uint64_t{64} << 20;
// A worker's reason may quote the client's text.
constexpr size_t kMaxReasonBytes = size_t{16} << 10;
constexpr size_t kSubstitutePieceBytes = size_t{1} << 20;
constexpr std::chrono::milliseconds kCancellationPoll{100};

absl::Status Cancelled() { return absl::CancelledError("cancelled"); }

void CutReasons(Batch& batch) {
  for (v1::Verdict* verdict : batch.verdicts) {
    if (verdict->reason().size() > kMaxReasonBytes) {
      verdict->mutable_reason()->resize(kMaxReasonBytes);
    }
  }
}

}  // namespace

JudgeStream::JudgeStream(grpc::ServerContext& context, Rpc& rpc, Backend backend,
                         const std::string& owner, Sink::ClientKey client,
                         const std::string& standard, std::unique_ptr<BlobStore> blobs)
    : context_(context),
      rpc_(rpc),
      backend_(std::move(backend)),
      client_(client),
      blobs_(std::move(blobs)),
      admission_(*blobs_, backend_.pool.worker_memory_bytes()) {
  // The callback may outlive this stream.
  lane_ = backend_.pool.Open(
      owner, *blobs_, standard,
      std::make_unique<EvidenceKeeper>(backend_.sink, client, backend_.max_evidence_bytes),
      [&committer = backend_.committer, client, outbox = outbox_](absl::StatusOr<Batch> judged) {
        if (judged.ok()) {
          CutReasons(*judged);
          committer.Commit(client, *std::move(judged), outbox);
        } else {
          outbox->Put(judged.status());
        }
      });
}

absl::Status JudgeStream::Serve(Request first) {
  const std::stop_callback drain(backend_.draining, [this] {
    Leave("the server is shutting down; try again when it is back", /*overdue=*/false);
  });
  ABSL_RETURN_IF_ERROR(CheckStaying());
  ABSL_RETURN_IF_ERROR(Welcome());

  // For as long as the writer runs, since a client that does not read holds it up.
  Budget::Lease* lease = blobs_->lease();
  if (lease != nullptr) lease->SetHolder(this);
  const absl::Cleanup let_go = [lease] {
    if (lease != nullptr) lease->SetHolder(nullptr);
  };
  const std::jthread writer([this] { WriteResponses(); });
  const absl::Status status = ReadRequests(std::move(first));
  if (absl::IsUnavailable(status)) AwaitRoom(/*for_the_end=*/true).IgnoreError();
  backend_.pool.Close(lane_);
  outbox_->Close();
  return status;
}

absl::Status JudgeStream::Welcome() {
  const Budget::Lease* lease = blobs_->lease();
  const BlobLimits& limits = backend_.budget.limits();
  v1::JudgeResponse response;
  v1::Welcome& welcome = *response.mutable_welcome();
  welcome.set_window_bytes(lease != nullptr ? lease->window_bytes() : limits.window_bytes);
  welcome.set_max_call_bytes(lease != nullptr ? lease->max_call_bytes() : limits.max_call_bytes);
  return rpc_.Write(response) ? absl::OkStatus() : Cancelled();
}

absl::Status JudgeStream::ReadRequests(Request request) {
  while (true) {
    ABSL_RETURN_IF_ERROR(HandOn(request));
    if (request.message->has_account()) {
      ABSL_RETURN_IF_ERROR(AwaitRoom(/*for_the_end=*/true));
      return backend_.sink.CloseClient(client_, request.message->account());
    }
    request = {};
    ABSL_RETURN_IF_ERROR(AwaitRoom(/*for_the_end=*/false));
    grpc::ByteBuffer bytes;
    const bool has_more = Read(bytes);
    ABSL_RETURN_IF_ERROR(CheckStaying());
    if (!has_more) return AwaitRoom(/*for_the_end=*/true);
    ABSL_ASSIGN_OR_RETURN(request, ParseRequest(bytes));
  }
}

absl::Status JudgeStream::HandOn(const Request& request) {
  ABSL_ASSIGN_OR_RETURN(Admitted admitted, admission_.Admit(request));
  const uint64_t calls = admitted.calls.calls.size() + admitted.skips.verdicts.size();
  if (calls == 0) return absl::OkStatus();
  Counted().calls += static_cast<int64_t>(calls);
  {
    std::lock_guard lock(mutex_);
    const uint64_t bytes = request.bytes + admitted.substitute_bytes;
    requests_[request.arena.get()] = {calls, bytes};
    in_hand_.calls += calls;
    in_hand_.bytes += bytes;
  }
  if (!admitted.calls.calls.empty()) backend_.pool.Submit(lane_, std::move(admitted.calls));
  if (!admitted.skips.verdicts.empty()) {
    backend_.committer.Commit(client_, std::move(admitted.skips), outbox_);
  }
  return absl::OkStatus();
}

bool JudgeStream::Read(grpc::ByteBuffer& bytes) {
  std::unique_lock lock(mutex_);
  if (!leaving_.ok()) return false;
  reading_ = true;
  lock.unlock();
  const bool has_more = rpc_.Read(&bytes);
  lock.lock();
  reading_ = false;
  return has_more;
}

absl::Status JudgeStream::AwaitRoom(bool for_the_end) {
  std::unique_lock lock(mutex_);
  while (failure_.ok() && (in_hand_.calls > (for_the_end ? 0 : kMaxUnansweredCalls) ||
                           in_hand_.bytes > kMaxUnansweredBytes)) {
    if (context_.IsCancelled()) return Cancelled();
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
  failure_.Update(status);
  // An outage of the database ends the stream as the server's own would, so the client waits it
  // out.
  if (absl::IsUnavailable(status)) leaving_.Update(status);
  InterruptIfDone();
  changed_.notify_one();
}

absl::Status JudgeStream::WriteVerdicts(std::span<const absl::StatusOr<Batch>> stored) {
  Arena arena;
  auto* response = Arena::Create<v1::JudgeResponse>(&arena);
  absl::Status failure;
  for (const absl::StatusOr<Batch>& batch : stored) {
    failure.Update(batch.status());
    if (!batch.ok()) continue;
    ABSL_RETURN_IF_ERROR(WriteSubstitutes(*batch));
    // Before the client learns of it, since it may then evict.
    for (const v1::Call* call : batch->calls) blobs_->Unpin(*call);
    for (v1::Verdict* verdict : batch->verdicts) {
      response->mutable_verdicts()->UnsafeArenaAddAllocated(verdict);
    }
  }
  // The stream's status would come too late: the reader may be waiting for the client's next word.
  if (!absl::IsUnavailable(failure)) response->set_failure(failure.message());
  std::unique_lock lock(mutex_);
  has_stored_ = true;
  lock.unlock();
  if (!rpc_.Write(*response)) return Cancelled();

  lock.lock();
  for (const absl::StatusOr<Batch>& batch : stored) {
    if (!batch.ok()) continue;
    const auto request = requests_.find(batch->arena.get());
    in_hand_.calls -= batch->verdicts.size();
    request->second.calls -= batch->verdicts.size();
    if (request->second.calls == 0) in_hand_.bytes -= requests_.extract(request).mapped().bytes;
  }
  InterruptIfDone();
  changed_.notify_one();
  return failure;
}

absl::Status JudgeStream::WriteSubstitutes(const Batch& batch) {
  for (const auto& [sequence, substitute] : batch.substitutes) {
    const std::string_view bytes = substitute.bytes;
    v1::JudgeResponse response;
    v1::Substitute& piece = *response.mutable_substitute();
    piece.set_sequence(sequence);
    for (size_t offset = 0; offset < bytes.size(); offset += kSubstitutePieceBytes) {
      piece.set_offset(offset);
      piece.set_data(bytes.substr(offset, kSubstitutePieceBytes));
      if (!rpc_.Write(response)) return Cancelled();
    }
  }
  return absl::OkStatus();
}

void JudgeStream::Recall(bool overdue) {
  Leave("the server needs this stream's memory for another; try again, or raise its --memory",
        overdue);
}

absl::Status JudgeStream::CheckStaying() {
  std::lock_guard lock(mutex_);
  return leaving_.ok() && context_.IsCancelled() ? Cancelled() : leaving_;
}

void JudgeStream::Leave(const char* reason, bool overdue) {
  std::lock_guard lock(mutex_);
  leaving_.Update(absl::UnavailableError(reason));
  // Each stream may finish one call, or one that takes long might never be judged.
  if (overdue && has_stored_) {
    Interrupt();
  } else {
    InterruptIfDone();
  }
}

void JudgeStream::InterruptIfDone() {
  if (!leaving_.ok() && reading_ && (in_hand_.calls == 0 || !failure_.ok())) Interrupt();
}

// Ends a blocked read or write. With `TryCancel`, the client would not learn why.
void JudgeStream::Interrupt() {
  failure_.Update(leaving_);
  grpc_call_cancel_with_status(context_.c_call(), GRPC_STATUS_UNAVAILABLE,
                               std::string(leaving_.message()).c_str(), nullptr);
  changed_.notify_one();
}

}  // namespace opjudge
