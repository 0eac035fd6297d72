#pragma once

#include "cli/messages.h"
#include "server/sink/archive.h"

namespace opjudge {

// The exit status that a stored run calls for.
inline int ExitStatusOf(const RunTotals& totals) {
  if (totals.failed > 0) return kExitCallFailed;
  return totals.complete && totals.interrupted == 0 ? 0 : kExitMisusedOrIncomplete;
}

}  // namespace opjudge
