#include "server/service/request.h"

#include "grpcpp/impl/proto_utils.h"

namespace opjudge {

absl::StatusOr<Request> ParseRequest(grpc::ByteBuffer& bytes) {
  Request request{.arena = NewBatchArena()};
  request.message = Arena::Create<v1::JudgeRequest>(request.arena.get());
  if (grpc::SerializationTraits<v1::JudgeRequest>::Deserialize(&bytes, request.message).ok()) {
    return request;
  }
  return absl::InvalidArgumentError("the client sent a garbled message");
}

}  // namespace opjudge
