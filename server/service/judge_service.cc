#include "server/service/judge_service.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/run_name.h"
#include "common/standard.h"
#include "common/version.h"
#include "server/service/readings.h"
#include "server/service/run_sender.h"
#include "server/service/telemetry.h"
#include "server/sink/run_message.h"

namespace opjudge {
namespace {

// Of a name that an error may quote.
constexpr size_t kMaxQuotedBytes = 1000;
constexpr size_t kMaxClientIdBytes = 64;
// These two only describe, so what is longer is cut.
constexpr size_t kMaxCommandBytes = 64 << 10;
constexpr size_t kMaxHostBytes = 255;

// A client must not mistake any other error for a broken connection, and try again.
grpc::Status ToGrpc(const absl::Status& status) {
  const bool keeps_code = status.ok() || absl::IsCancelled(status) || absl::IsUnavailable(status) ||
                          absl::IsUnauthenticated(status) || absl::IsNotFound(status);
  return {keeps_code ? static_cast<grpc::StatusCode>(status.code()) : grpc::FAILED_PRECONDITION,
          std::string(status.message())};
}

bool IsClientId(std::string_view id) {
  return !id.empty() && id.size() <= kMaxClientIdBytes &&
         std::ranges::all_of(id, absl::ascii_isxdigit);
}

}  // namespace

JudgeService::JudgeService(JudgeStream::Backend backend, Gate* gate,
                           std::vector<std::string> readers)
    : backend_(std::move(backend)), gate_(gate), readers_(std::move(readers)) {
  // The generated handler would parse a request whatever that costs.
  const auto* service = google::protobuf::DescriptorPool::generated_pool()->FindServiceByName(
      v1::JudgeService::service_full_name());
  MarkMethodStreamed(
      service->FindMethodByName("Judge")->index(),
      new grpc::internal::BidiStreamingHandler<JudgeService, grpc::ByteBuffer, v1::JudgeResponse>(
          [](JudgeService* self, grpc::ServerContext* context, JudgeStream::Rpc* rpc) {
            return self->ServeAdmitted(*context, [&](const Viewer& viewer) {
              return self->ServeStream(viewer.name, *context, *rpc);
            });
          },
          this));
}

uint64_t JudgeService::Share(std::shared_ptr<SharedMemory> memory) {
  std::lock_guard lock(mutex_);
  shared_[++memories_shared_] = std::move(memory);
  return memories_shared_;
}

grpc::Status JudgeService::ServeAdmitted(grpc::ServerContext& context,
                                         absl::FunctionRef<absl::Status(const Viewer&)> serve) {
  if (gate_ == nullptr) return ToGrpc(serve({}));
  const auto pass = gate_->Admit(context);
  if (!pass.ok()) return ToGrpc(pass.status());
  const std::string& name = (*pass)->name();
  return ToGrpc(serve({name, std::ranges::contains(readers_, name)}));
}

grpc::Status JudgeService::OpenRun(grpc::ServerContext* context, const v1::OpenRunRequest* request,
                                   v1::OpenRunResponse* response) {
  return ServeAdmitted(*context, [&](const Viewer& viewer) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const Run run, CreateOrJoinRun(viewer.name, *request));
    response->set_name(run.name);
    return absl::OkStatus();
  });
}

grpc::Status JudgeService::FindRun(grpc::ServerContext* context, const v1::FindRunRequest* request,
                                   v1::FindRunResponse* response) {
  return ServeAdmitted(*context, [&](const Viewer& viewer) -> absl::Status {
    const std::string name = request->name().substr(0, kMaxQuotedBytes);
    ABSL_ASSIGN_OR_RETURN(const Run run, backend_.sink.FindRunFor(viewer, name));
    *response->mutable_run() = ToMessage(run);
    return absl::OkStatus();
  });
}

grpc::Status JudgeService::ListRuns(grpc::ServerContext* context, const v1::ListRunsRequest*,
                                    grpc::ServerWriter<v1::ListRunsResponse>* writer) {
  return ServeAdmitted(
      *context, [&](const Viewer& viewer) { return SendRunList(backend_.sink, viewer, *writer); });
}

grpc::Status JudgeService::ReadRun(grpc::ServerContext* context, const v1::ReadRunRequest* request,
                                   grpc::ServerWriter<v1::ReadRunResponse>* writer) {
  return ServeAdmitted(*context, [&](const Viewer& viewer) -> absl::Status {
    ABSL_RETURN_IF_ERROR(CheckRunName(request->name()));
    return SendRun(backend_.sink, viewer, {request->owner(), request->name()}, *writer);
  });
}

grpc::Status JudgeService::ReadEvidence(grpc::ServerContext* context,
                                        const v1::ReadEvidenceRequest* request,
                                        grpc::ServerWriter<v1::ReadEvidenceResponse>* writer) {
  return ServeAdmitted(*context, [&](const Viewer& viewer) {
    return SendEvidence(backend_.sink, viewer, request->call().substr(0, kMaxQuotedBytes), *writer);
  });
}

grpc::Status JudgeService::GetStatus(grpc::ServerContext* context, const v1::GetStatusRequest*,
                                     v1::GetStatusResponse* response) {
  return ServeAdmitted(*context, [&](const Viewer& viewer) {
    response->set_version(kVersion);
    response->set_client_name(viewer.name);
    response->set_reader(viewer.sees_all);
    const absl::Status writable = backend_.sink.CheckWritable();
    backend_.committer.NoteWrite(writable);
    response->set_store_failure(writable.message());
    for (const Reading& reading : TakeReadings(backend_.sink, gate_)) {
      v1::Reading& message = *response->add_readings();
      message.set_name(reading.name);
      message.set_status(reading.status);
      message.set_value(reading.value);
    }
    open_runs_.List(viewer, *response);
    return absl::OkStatus();
  });
}

absl::StatusOr<Run> JudgeService::CreateOrJoinRun(const std::string& owner,
                                                  const v1::OpenRunRequest& request) {
  if (!FindStandard(request.standard())) {
    return absl::InvalidArgumentError(
        NoSuchStandard(request.standard().substr(0, kMaxQuotedBytes)));
  }
  ABSL_RETURN_IF_ERROR(CheckRunName(request.name()));
  const absl::Time now = absl::Now();
  absl::StatusOr<Run> run = backend_.sink.OpenRun({
      .owner = owner,
      .name = request.name().empty() ? MakeUpRunName(now) : request.name(),
      .standard = request.standard(),
      .command = request.command().substr(0, kMaxCommandBytes),
      .started = now,
  });
  backend_.committer.NoteWrite(run.status());
  if (run.ok() && run->started == now) Log("run-created", {{"owner", owner}, {"run", run->name}});
  if (run.ok() && run->standard != request.standard()) {
    return absl::FailedPreconditionError(
        absl::StrCat("run '", run->name, "' is judged by the standard '", run->standard,
                     "'; use that standard, or another --run-id"));
  }
  return run;
}

absl::Status JudgeService::ServeStream(const std::string& owner, grpc::ServerContext& context,
                                       JudgeStream::Rpc& rpc) {
  grpc::ByteBuffer bytes;
  if (!rpc.Read(&bytes)) return absl::CancelledError("the stream ended before its hello");
  ABSL_ASSIGN_OR_RETURN(Request first, ParseRequest(bytes));
  const v1::Hello& hello = first.message->hello();
  if (hello.run().empty() || !IsClientId(hello.client())) {
    return absl::InvalidArgumentError("a stream must begin with a hello naming its run and client");
  }

  ABSL_RETURN_IF_ERROR(CheckRunName(hello.run()));

  const OpenRuns::Stream open(open_runs_, owner, hello.run());
  ABSL_ASSIGN_OR_RETURN(auto blobs, OpenBlobStore(hello, owner));
  ABSL_ASSIGN_OR_RETURN(const Run run, backend_.sink.FindRunFor({.name = owner}, hello.run()));
  // That also reads the name as OWNER/NAME, and so may have found another run.
  if (run.name != hello.run()) return NoSuchRun(hello.run());
  const Client client{hello.client(), hello.host().substr(0, kMaxHostBytes)};
  ABSL_ASSIGN_OR_RETURN(const Sink::ClientKey key, backend_.sink.OpenClient(run, client));

  Log("stream-opened", {{"owner", owner},
                        {"run", run.name},
                        {"client", client.id},
                        {"host", client.host},
                        {"peer", context.peer()}});
  const absl::Status status =
      JudgeStream(context, rpc, backend_, owner, key, run.standard, std::move(blobs))
          .Serve(std::move(first));
  const std::string_view end = !status.ok()            ? status.message()
                               : context.IsCancelled() ? "cancelled"
                                                       : "ok";
  Log("stream-closed", {{"owner", owner}, {"run", run.name}, {"client", client.id}, {"end", end}});
  return status;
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
