#include "server/service/judge_service.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/random_id.h"
#include "common/standard.h"

namespace opjudge {
namespace {

constexpr size_t kMaxRunNameBytes = 200;
constexpr size_t kMaxClientIdBytes = 64;

// Whatever the sink's own code, a client must not mistake the error for a broken connection and
// try again.
grpc::Status ToGrpc(const absl::Status& status) {
  if (status.ok()) return grpc::Status::OK;
  return {absl::IsCancelled(status) ? grpc::CANCELLED : grpc::FAILED_PRECONDITION,
          std::string(status.message())};
}

std::string MakeUpRunName(absl::Time now) {
  return absl::FormatTime("%Y%m%d-%H%M%S-", now, absl::UTCTimeZone()) + RandomId().substr(0, 6);
}

bool IsClientId(std::string_view id) {
  return !id.empty() && id.size() <= kMaxClientIdBytes &&
         std::ranges::all_of(id, absl::ascii_isxdigit);
}

}  // namespace

JudgeService::JudgeService(JudgeStream::Backend backend) : backend_(std::move(backend)) {
  // The generated handler would parse a request whatever that costs.
  const auto* service = google::protobuf::DescriptorPool::generated_pool()->FindServiceByName(
      v1::JudgeService::service_full_name());
  MarkMethodStreamed(
      service->FindMethodByName("Judge")->index(),
      new grpc::internal::BidiStreamingHandler<JudgeService, grpc::ByteBuffer, v1::JudgeResponse>(
          [](JudgeService* self, grpc::ServerContext* context, JudgeStream::Rpc* rpc) {
            return ToGrpc(self->ServeStream(*context, *rpc));
          },
          this));
}

uint64_t JudgeService::Share(std::shared_ptr<SharedMemory> memory) {
  std::lock_guard lock(mutex_);
  shared_[++memories_shared_] = std::move(memory);
  return memories_shared_;
}

grpc::Status JudgeService::OpenRun(grpc::ServerContext*, const v1::OpenRunRequest* request,
                                   v1::OpenRunResponse* response) {
  const absl::StatusOr<Run> run = CreateOrJoinRun(*request);
  if (run.ok()) response->set_name(run->name);
  return ToGrpc(run.status());
}

absl::StatusOr<Run> JudgeService::CreateOrJoinRun(const v1::OpenRunRequest& request) {
  if (!FindStandard(request.standard())) {
    return absl::InvalidArgumentError(NoSuchStandard(request.standard()));
  }
  if (request.name().size() > kMaxRunNameBytes ||
      std::ranges::any_of(request.name(), absl::ascii_iscntrl)) {
    return absl::InvalidArgumentError(absl::StrCat("the run's name is not valid; use at most ",
                                                   kMaxRunNameBytes, " printable characters"));
  }
  const absl::Time now = absl::Now();
  absl::StatusOr<Run> run = backend_.sink.OpenRun({
      .name = request.name().empty() ? MakeUpRunName(now) : request.name(),
      .standard = request.standard(),
      .command = request.command(),
      .started = now,
  });
  if (run.ok() && run->standard != request.standard()) {
    return absl::FailedPreconditionError(
        absl::StrCat("run '", run->name, "' is judged by the standard '", run->standard,
                     "'; use that standard, or another --run-id"));
  }
  return run;
}

absl::Status JudgeService::ServeStream(grpc::ServerContext& context, JudgeStream::Rpc& rpc) {
  const std::string owner;
  grpc::ByteBuffer bytes;
  if (!rpc.Read(&bytes)) return absl::CancelledError("the stream ended before its hello");
  absl::StatusOr<Request> first = ParseRequest(bytes);
  if (!first.ok()) return first.status();
  const v1::Hello& hello = first->message->hello();
  if (hello.run().empty() || !IsClientId(hello.client())) {
    return absl::InvalidArgumentError("a stream must begin with a hello naming its run and client");
  }

  auto blobs = OpenBlobStore(hello, owner);
  if (!blobs.ok()) return blobs.status();
  const absl::StatusOr<Run> run = backend_.sink.FindRun(hello.run());
  if (!run.ok()) return run.status();
  const auto client = backend_.sink.OpenClient(run->name, {hello.client(), hello.host()});
  if (!client.ok()) return client.status();

  return JudgeStream(context, rpc, backend_, owner, *client, run->standard, *std::move(blobs))
      .Serve(*std::move(first));
}

absl::StatusOr<std::unique_ptr<BlobStore>> JudgeService::OpenBlobStore(const v1::Hello& hello,
                                                                       const std::string& owner) {
  if (hello.shared_memory() == 0) return NewBlobCache(backend_.budget, owner);
  std::lock_guard lock(mutex_);
  auto shared = shared_.extract(hello.shared_memory());
  if (!shared) return absl::NotFoundError("this server shares no memory with the client");
  return BorrowBlobs(std::move(shared.mapped()));
}

}  // namespace opjudge
