#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "client/transport/backlog.h"
#include "common/shared_memory.h"
#include "common/wire/arena.h"
#include "common/wire/limits.h"
#include "grpcpp/support/sync_stream.h"
#include "proto/opjudge/v1/service.grpc.pb.h"

namespace opjudge {

// Packs calls and their blobs into requests of a few MiB at most, without copying either, and
// writes each when it is full. A method that returns false has found the stream broken.
class RequestWriter {
 public:
  using Rpc = grpc::ClientReaderWriter<v1::JudgeRequest, v1::JudgeResponse>;

  RequestWriter(Rpc& stream, std::shared_ptr<SharedMemory> memory);

  void AddEvictions(std::span<const BlobKey> keys);
  bool AddBlob(const v1::Blob& blob);
  bool AddCall(const CapturedCall& call);
  void AddWithheldCall(v1::WithheldCall call);

  bool Flush();

 private:
  bool Grow(uint64_t bytes);

  Rpc& stream_;
  const std::shared_ptr<SharedMemory> memory_;
  Arena arena_;
  v1::JudgeRequest* request_;
  uint64_t bytes_ = 0;
  std::vector<std::shared_ptr<Arena>> lenders_;  // of the calls in `request_`
};

}  // namespace opjudge
