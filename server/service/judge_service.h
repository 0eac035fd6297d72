#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "common/shared_memory.h"
#include "proto/opjudge/v1/service.grpc.pb.h"
#include "server/service/blob_store.h"
#include "server/service/judge_stream.h"

namespace opjudge {

// Implements proto/opjudge/v1/service.proto.
class JudgeService final : public v1::JudgeService::Service {
 public:
  explicit JudgeService(JudgeStream::Backend backend);

  // Returns what one `Hello.shared_memory` may name. Only code in the server's process can call
  // this, so a remote client has nothing to name.
  uint64_t Share(std::shared_ptr<SharedMemory> memory);

  grpc::Status OpenRun(grpc::ServerContext* context, const v1::OpenRunRequest* request,
                       v1::OpenRunResponse* response) override;

 private:
  absl::StatusOr<Run> CreateOrJoinRun(const v1::OpenRunRequest& request);
  absl::Status ServeStream(grpc::ServerContext& context, JudgeStream::Rpc& rpc);
  absl::StatusOr<std::unique_ptr<BlobStore>> OpenBlobStore(const v1::Hello& hello,
                                                           const std::string& owner);

  const JudgeStream::Backend backend_;

  std::mutex mutex_;  // guards what follows
  absl::flat_hash_map<uint64_t, std::shared_ptr<SharedMemory>> shared_;
  uint64_t memories_shared_ = 0;
};

}  // namespace opjudge
