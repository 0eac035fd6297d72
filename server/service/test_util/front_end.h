// Streams over real gRPC, between clients that keep to no rules and a fake worker.
#pragma once

#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "grpcpp/server.h"
#include "server/service/judge_stream.h"

namespace opjudge {

v1::Call& AddCall(v1::JudgeRequest& request, uint64_t sequence, std::string_view op = "add");
v1::Blob BlobOf(std::string_view bytes);
// With all of its bytes.
void AddChunk(v1::JudgeRequest& request, std::string_view bytes);

// Vanishes when it is destroyed.
class RawClient {
 public:
  RawClient(const std::shared_ptr<grpc::Channel>& channel, const std::string& owner);
  ~RawClient();

  bool welcomed() const { return first_.has_welcome(); }
  const v1::Welcome& welcome() const { return first_.welcome(); }

  bool Send(const v1::JudgeRequest& request) { return rpc_->Write(request); }
  // One call, and its one blob.
  bool SendCall(uint64_t sequence, std::string_view bytes, std::string_view op = "add");
  // Fewer if the stream ends first. They come in the order of their calls.
  std::vector<v1::Verdict> Receive(size_t verdicts);
  // Waits for the server to end the stream.
  grpc::Status Finish();

 private:
  grpc::ClientContext context_;
  std::unique_ptr<v1::JudgeService::Stub> stub_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::JudgeRequest, v1::JudgeResponse>> rpc_;
  v1::JudgeResponse first_;
};

// A server with one worker, whose clients say who they are.
class FrontEnd : private grpc::Service {
 public:
  explicit FrontEnd(const BlobLimits& limits = {});
  ~FrontEnd() override;

  RawClient Connect(const std::string& owner = "a") { return {channel_, owner}; }
  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }
  void Drain() { draining_.request_stop(); }

 private:
  absl::Status Serve(grpc::ServerContext& context, JudgeStream::Rpc& rpc);

  std::unique_ptr<Sink> sink_;
  Run run_;
  Committer committer_;
  WorkerPool pool_;
  Budget budget_;
  std::stop_source draining_;
  std::unique_ptr<grpc::Server> server_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace opjudge
