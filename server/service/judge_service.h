#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/shared_memory.h"
#include "proto/opjudge/v1/service.grpc.pb.h"
#include "server/service/blob_store.h"
#include "server/service/gate.h"
#include "server/service/judge_stream.h"
#include "server/service/open_runs.h"

namespace opjudge {

// Implements proto/opjudge/v1/service.proto.
class JudgeService final : public v1::JudgeService::Service {
 public:
  // Without a gate, the one client is this process. `readers` may see every owner's runs.
  JudgeService(JudgeStream::Backend backend, Gate* gate, std::vector<std::string> readers);

  const OpenRuns& open_runs() const { return open_runs_; }

  // Returns what one `Hello.shared_memory` may name. Only code in the server's process can call
  // this, so a remote client has nothing to name.
  uint64_t Share(std::shared_ptr<SharedMemory> memory);

  grpc::Status OpenRun(grpc::ServerContext* context, const v1::OpenRunRequest* request,
                       v1::OpenRunResponse* response) override;
  grpc::Status FindRun(grpc::ServerContext* context, const v1::FindRunRequest* request,
                       v1::FindRunResponse* response) override;
  grpc::Status ListRuns(grpc::ServerContext* context, const v1::ListRunsRequest* request,
                        grpc::ServerWriter<v1::ListRunsResponse>* writer) override;
  grpc::Status ReadRun(grpc::ServerContext* context, const v1::ReadRunRequest* request,
                       grpc::ServerWriter<v1::ReadRunResponse>* writer) override;
  grpc::Status ReadEvidence(grpc::ServerContext* context, const v1::ReadEvidenceRequest* request,
                            grpc::ServerWriter<v1::ReadEvidenceResponse>* writer) override;
  grpc::Status GetStatus(grpc::ServerContext* context, const v1::GetStatusRequest* request,
                         v1::GetStatusResponse* response) override;

 private:
  // Every RPC goes through here.
  grpc::Status ServeAdmitted(grpc::ServerContext& context,
                             absl::FunctionRef<absl::Status(const Viewer&)> serve);

  absl::StatusOr<Run> CreateOrJoinRun(const std::string& owner, const v1::OpenRunRequest& request);
  absl::Status ServeStream(const std::string& owner, grpc::ServerContext& context,
                           JudgeStream::Rpc& rpc);
  absl::StatusOr<std::unique_ptr<BlobStore>> OpenBlobStore(const v1::Hello& hello,
                                                           const std::string& owner);

  const JudgeStream::Backend backend_;
  Gate* const gate_;
  const std::vector<std::string> readers_;
  OpenRuns open_runs_;

  std::mutex mutex_;  // guards what follows
  absl::flat_hash_map<uint64_t, std::shared_ptr<SharedMemory>> shared_;
  uint64_t memories_shared_ = 0;
};

}  // namespace opjudge
