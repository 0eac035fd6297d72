#pragma once

#include "absl/status/status.h"
#include "client/transport/backlog.h"
#include "common/channel.h"
#include "common/shared_memory.h"

namespace opjudge {

enum class Hashing : bool { kOff, kOn };

// Moves calls from a captured process's channel to the backlog, in batches, until the channel ends
// or brings nonsense. Their blobs lie in `memory`.
absl::Status TakeInCalls(Channel& channel, const SharedMemory& memory, Hashing hashing,
                         Backlog& backlog);

}  // namespace opjudge
