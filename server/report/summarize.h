// A stored run, summed up in one pass and in memory that does not grow with it.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/report/summary.h"
#include "server/sink/archive.h"

namespace opjudge {

// `visit` sees each verdict on the way.
absl::StatusOr<Summary> Summarize(
    Archive& archive, const Run& run,
    absl::FunctionRef<void(const Client&, const v1::Verdict&)> visit = [](auto&&...) {});

}  // namespace opjudge
