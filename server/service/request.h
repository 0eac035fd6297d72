// Reading a client's messages.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "common/wire/arena.h"
#include "grpcpp/support/byte_buffer.h"
#include "proto/opjudge/v1/service.pb.h"

namespace opjudge {

struct Request {
  std::shared_ptr<Arena> arena;
  v1::JudgeRequest* message;  // on `arena`
};

absl::StatusOr<Request> ParseRequest(grpc::ByteBuffer& bytes);

}  // namespace opjudge
