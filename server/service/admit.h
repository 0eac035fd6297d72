// The way of a request's contents, from a parsed message to what workers may see.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "server/service/batch.h"
#include "server/service/blob_store.h"
#include "server/service/request.h"

namespace opjudge {

// Each call of a request is in one of these.
struct Admitted {
  Batch calls;
  Batch skips;
  // What the answers to `calls` will hold.
  uint64_t substitute_bytes = 0;
};

// For the requests of one stream, in their order.
class Admission {
 public:
  Admission(BlobStore& blobs, uint64_t worker_memory_bytes)
      : blobs_(blobs), worker_memory_bytes_(worker_memory_bytes) {}

  // Applies the request's changes to the blobs, which may wait for memory, and pins those of its
  // valid calls. An error ends the stream.
  absl::StatusOr<Admitted> Admit(const Request& request);

 private:
  absl::Status CheckSequences(const v1::JudgeRequest& request);
  absl::Status AdmitCall(v1::Call& call, Admitted& admitted);

  BlobStore& blobs_;
  const uint64_t worker_memory_bytes_;
  bool is_first_ = true;
  uint64_t least_sequence_ = 0;
};

}  // namespace opjudge
