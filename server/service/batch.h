#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "common/substitute.h"
#include "common/wire/arena.h"
#include "proto/opjudge/v1/call.pb.h"
#include "proto/opjudge/v1/verdict.pb.h"
#include "server/service/memory_claim.h"

namespace opjudge {

// What the substitute of a valid call takes.
inline uint64_t SubstituteBytes(const v1::Call& call) {
  uint64_t bytes = 0;
  for (const uint32_t blob : call.substituted_blobs()) {
    bytes += SubstituteShare(call.blobs(static_cast<int>(blob)).size());
  }
  return bytes;
}

// Calls from one request, on their way through the server. The arena owns all that it points to.
struct Batch {
  std::shared_ptr<Arena> arena;
  // Calls whose blobs are pinned. Those that the front end skips by itself have only a verdict.
  std::vector<v1::Call*> calls;
  std::vector<v1::Verdict*> verdicts;
  // With their calls' sequence numbers.
  std::vector<std::pair<uint64_t, Attachment>> substitutes;

  // Both must lie on `arena`.
  void AddVerdict(v1::Origin* origin, v1::Verdict* verdict) {
    verdict->unsafe_arena_set_allocated_origin(origin);
    verdicts.push_back(verdict);
  }

  void AddSkip(v1::Origin* origin, v1::Cause cause, std::string reason) {
    auto* verdict = Arena::Create<v1::Verdict>(arena.get());
    verdict->set_status(v1::STATUS_SKIP);
    verdict->set_cause(cause);
    verdict->set_reason(std::move(reason));
    AddVerdict(origin, verdict);
  }
};

}  // namespace opjudge
