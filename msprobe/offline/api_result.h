#pragma once

#include "msprobe/csv/tables.h"
#include "msprobe/offline/outcome.h"

namespace opjudge::msprobe {

// A direction has the gravest status of its calls, and a row the metrics of the call that made it.
ApiResult ResultOf(const Outcome& outcome);

// Whether an API was skipped because something is amiss, such as a missing file or a crash.
bool IsIncomplete(const Outcome& outcome);

// The first of the gravest. Null if there is none with something to compare.
const v1::Verdict* GravestOf(const Direction& direction);

}  // namespace opjudge::msprobe
