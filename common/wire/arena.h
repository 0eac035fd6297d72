// Calls and verdicts are parsed in batches, onto an arena that all their holders share. An outgoing
// message borrows them (`UnsafeArenaAddAllocated`) instead of copying; it must itself lie on an
// arena, so that it does not delete them.
#pragma once

#include <cstddef>
#include <memory>

#include "google/protobuf/arena.h"

namespace opjudge {

using Arena = google::protobuf::Arena;

inline std::shared_ptr<Arena> NewBatchArena() {
  google::protobuf::ArenaOptions options;
  options.start_block_size = std::size_t{8} << 10;
  options.max_block_size = std::size_t{256} << 10;
  return std::make_shared<Arena>(options);
}

}  // namespace opjudge
