// Reading a client's messages.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "common/wire/arena.h"
#include "grpcpp/support/byte_buffer.h"
#include "proto/opjudge/v1/service.pb.h"

namespace opjudge {

// Enough for the largest description that a client sends, of about half a million tensors.
inline constexpr uint64_t kMaxParsedBytes = uint64_t{384} << 20;

struct Request {
  std::shared_ptr<Arena> arena;
  v1::JudgeRequest* message;  // on `arena`
  // About what it takes in memory, without its chunks.
  uint64_t bytes = 0;
};

// Parses and validates all but the calls and blobs. An error ends the stream.
absl::StatusOr<Request> ParseRequest(grpc::ByteBuffer& bytes);

}  // namespace opjudge
