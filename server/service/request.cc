#include "server/service/request.h"

#include <optional>

#include "absl/status/status_macros.h"
#include "grpcpp/impl/proto_utils.h"
#include "grpcpp/support/proto_buffer_reader.h"
#include "server/service/breach.h"
#include "server/service/parse_cost.h"
#include "server/service/validate.h"

namespace opjudge {
namespace {

absl::Status Garbled() { return Breach("sent a message that cannot be parsed"); }

// Two bytes on the wire can stand for a message that takes a hundred in memory.
absl::Status CheckParseCost(grpc::ByteBuffer& bytes) {
  if (bytes.Length() <= kMaxParsedBytes / kMaxParseCostPerByte) return absl::OkStatus();
  grpc::ProtoBufferReader reader(&bytes);
  const std::optional<uint64_t> cost =
      ParseCost(reader, static_cast<int>(bytes.Length()), v1::JudgeRequest::default_instance(),
                kMaxParsedBytes);
  if (!cost) return Garbled();
  if (*cost <= kMaxParsedBytes) return absl::OkStatus();
  return Breach("sent a message that would take more than ", kMaxParsedBytes, " bytes once parsed");
}

}  // namespace

absl::StatusOr<Request> ParseRequest(grpc::ByteBuffer& bytes) {
  ABSL_RETURN_IF_ERROR(CheckParseCost(bytes));
  Request request{.arena = NewBatchArena(), .bytes = bytes.Length()};
  request.message = Arena::Create<v1::JudgeRequest>(request.arena.get());
  if (!grpc::SerializationTraits<v1::JudgeRequest>::Deserialize(&bytes, request.message).ok()) {
    return Garbled();
  }
  ABSL_RETURN_IF_ERROR(ValidateRequest(*request.message));
  // The contents of strings lie outside the arena.
  for (const v1::Chunk& chunk : request.message->chunks()) request.bytes -= chunk.data().size();
  request.bytes += request.arena->SpaceAllocated();
  return request;
}

}  // namespace opjudge
