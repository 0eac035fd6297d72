// Runs to and from the wire.
#pragma once

#include "proto/opjudge/v1/archive.pb.h"
#include "server/sink/archive.h"

namespace opjudge {

v1::StoredRun ToMessage(const Run& run);
Run FromMessage(const v1::StoredRun& message);

v1::ListRunsResponse ToMessage(const RunTotals& totals);
RunTotals FromMessage(const v1::ListRunsResponse& message);

}  // namespace opjudge
