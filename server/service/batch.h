#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "common/wire/arena.h"
#include "proto/opjudge/v1/call.pb.h"
#include "proto/opjudge/v1/verdict.pb.h"

namespace opjudge {

// Calls from one request, on their way through the server. The arena owns all that it points to.
struct Batch {
  std::shared_ptr<Arena> arena;
  // Calls whose blobs are pinned. Those that the front end skips by itself have only a verdict.
  std::vector<v1::Call*> calls;
  std::vector<v1::Verdict*> verdicts;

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
