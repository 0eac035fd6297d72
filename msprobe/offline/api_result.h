#pragma once

#include <string_view>

#include "msprobe/csv/tables.h"
#include "msprobe/offline/outcome.h"

namespace opjudge::msprobe {

// Begins the message of an API that leaves the check incomplete, for when that is resumed.
// A cell is read without the spaces at its end, so the one after the mark is no part of it.
inline constexpr std::string_view kUncheckedMark = "unchecked:";

// A direction has the gravest status of its calls, and a row the metrics of the call that made it.
ApiResult ResultOf(const Outcome& outcome);

// Whether an API was skipped because something is amiss, such as a missing file or a crash.
bool IsIncomplete(const Outcome& outcome);

// The first of the gravest. Null if there is none with something to compare.
const v1::Verdict* GravestOf(const Direction& direction);

}  // namespace opjudge::msprobe
