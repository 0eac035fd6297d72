#include "server/service/test_util/front_end.h"

#include <fcntl.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "common/channel.h"
#include "common/random_id.h"
#include "common/wire/blob_hash.h"
#include "common/wire/grpc_settings.h"
#include "grpcpp/create_channel_posix.h"
#include "grpcpp/server_posix.h"
#include "server/service/test_util/waiting.h"
#include "server/sink/sqlite_sink.h"

namespace opjudge {

v1::Call& AddCall(v1::JudgeRequest& request, uint64_t sequence, std::string_view op) {
  v1::Call& call = *request.add_calls();
  call.mutable_origin()->set_sequence(sequence);
  call.mutable_origin()->set_op(op);
  return call;
}

v1::Blob BlobOf(std::string_view bytes) {
  v1::Blob blob;
  blob.set_size(bytes.size());
  blob.set_hash(HashOf(HashBlob(bytes)));
  return blob;
}

void AddChunk(v1::JudgeRequest& request, std::string_view bytes) {
  v1::Chunk& chunk = *request.add_chunks();
  *chunk.mutable_blob() = BlobOf(bytes);
  chunk.set_data(bytes);
}

RawClient::RawClient(const std::shared_ptr<grpc::Channel>& channel, const std::string& owner)
    : stub_(v1::JudgeService::NewStub(channel)) {
  context_.set_deadline(absl::ToChronoTime(absl::Now() + kTestTimeout));
  rpc_ = stub_->Judge(&context_);
  v1::JudgeRequest request;
  request.mutable_hello()->set_host(owner);
  if (Send(request)) rpc_->Read(&first_);
}

RawClient::~RawClient() { context_.TryCancel(); }

bool RawClient::SendCall(uint64_t sequence, std::string_view bytes, std::string_view op) {
  v1::JudgeRequest request;
  AddChunk(request, bytes);
  *AddCall(request, sequence, op).add_blobs() = BlobOf(bytes);
  return Send(request);
}

std::vector<v1::Verdict> RawClient::Receive(size_t verdicts) {
  std::vector<v1::Verdict> received;
  for (v1::JudgeResponse response; received.size() < verdicts && rpc_->Read(&response);) {
    received.insert(received.end(), response.verdicts().begin(), response.verdicts().end());
  }
  std::ranges::sort(received, {}, [](const auto& verdict) { return verdict.origin().sequence(); });
  return received;
}

grpc::Status RawClient::Finish() {
  for (v1::JudgeResponse response; rpc_->Read(&response);) {
  }
  return rpc_->Finish();
}

FrontEnd::FrontEnd(const BlobLimits& limits)
    : sink_(OpenSqliteSink("", SinkAccess::kWrite).value()),
      run_(sink_->OpenRun({.name = "run", .standard = "calibrated"}).value()),
      committer_(*sink_),
      pool_({.program = "server/service/test_util/fake_worker",
             .workers = 1,
             .memory_bytes = uint64_t{1} << 30,
             .must_confine = false}),
      budget_(limits) {
  AddMethod(new grpc::internal::RpcServiceMethod(
      "/opjudge.v1.JudgeService/Judge", grpc::internal::RpcMethod::BIDI_STREAMING,
      new grpc::internal::BidiStreamingHandler<FrontEnd, grpc::ByteBuffer, v1::JudgeResponse>(
          [](FrontEnd* self, grpc::ServerContext* context, JudgeStream::Rpc* rpc) {
            const absl::Status status = self->Serve(*context, *rpc);
            return grpc::Status(static_cast<grpc::StatusCode>(status.code()),
                                std::string(status.message()));
          },
          this)));
  InitializeGrpc();
  grpc::ServerBuilder builder;
  ConfigureServer(Peer::kEmbedded, builder);
  server_ = builder.RegisterService(this).BuildAndStart();

  auto [ours, theirs] = Channel::SocketPair();
  for (const int socket : {ours.get(), theirs.get()}) fcntl(socket, F_SETFL, O_NONBLOCK);
  grpc::AddInsecureChannelFromFd(server_.get(), ours.release());
  channel_ = grpc::CreateCustomInsecureChannelFromFd("test", theirs.release(),
                                                     ClientArguments(Peer::kEmbedded));
}

FrontEnd::~FrontEnd() { server_->Shutdown(std::chrono::system_clock::now()); }

absl::Status FrontEnd::Serve(grpc::ServerContext& context, JudgeStream::Rpc& rpc) {
  grpc::ByteBuffer bytes;
  if (!rpc.Read(&bytes)) return absl::CancelledError();
  ABSL_ASSIGN_OR_RETURN(Request first, ParseRequest(bytes));
  const std::string owner = first.message->hello().host();
  ABSL_ASSIGN_OR_RETURN(auto blobs, NewBlobCache(budget_, owner));
  ABSL_ASSIGN_OR_RETURN(const auto client, sink_->OpenClient(run_, {RandomId(), owner}));
  return JudgeStream(context, rpc, {*sink_, committer_, pool_, budget_, draining_.get_token()},
                     owner, client, "calibrated", std::move(blobs))
      .Serve(std::move(first));
}

}  // namespace opjudge
