// Deletes old runs, each as a whole.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "server/sink/sink.h"

namespace opjudge {

// By default nothing is deleted.
struct Retention {
  // For its size, the database loses no run that was written this recently: its job may only be
  // between two processes, and its owner has not yet seen the report.
  static constexpr absl::Duration kGrace = absl::Hours(1);

  bool deletes() const { return age != absl::InfiniteDuration() || bytes != UINT64_MAX; }

  // Since a run was last written.
  absl::Duration age = absl::InfiniteDuration();
  uint64_t bytes = UINT64_MAX;
};

// Marks the open runs that have long been quiet as written now. Called every few minutes, it keeps
// them within their grace for the other replicas, which cannot see this one's streams.
absl::Status RenewOpenRuns(absl::Time now, Sink& sink, absl::FunctionRef<bool(const Run&)> is_open);

// Deletes the runs that were written the longest ago, until both limits hold, but none that is
// `spared`.
absl::Status ApplyRetention(const Retention& retention, absl::Time now, Sink& sink,
                            absl::FunctionRef<bool(const Run&)> spared,
                            absl::FunctionRef<void(const Run&)> on_deleted);

}  // namespace opjudge
