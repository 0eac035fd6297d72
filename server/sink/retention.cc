#include "server/sink/retention.h"

#include <vector>

#include "absl/status/status_macros.h"

namespace opjudge {

absl::Status RenewOpenRuns(absl::Time now, Sink& sink,
                           absl::FunctionRef<bool(const Run&)> is_open) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<Sink::Activity> runs, sink.ListActivity());
  for (const auto& [run, updated] : runs) {
    if (now - updated < Retention::kGrace / 6) break;
    if (!is_open(run)) continue;
    ABSL_RETURN_IF_ERROR(sink.OpenRun(run).status());
  }
  return absl::OkStatus();
}

absl::Status ApplyRetention(const Retention& retention, absl::Time now, Sink& sink,
                            absl::FunctionRef<bool(const Run&)> spared,
                            absl::FunctionRef<void(const Run&)> on_deleted) {
  // Or else a run would be deleted for room that another has already given up.
  ABSL_RETURN_IF_ERROR(sink.FreeDeletedRuns());
  ABSL_ASSIGN_OR_RETURN(const std::vector<Sink::Activity> runs, sink.ListActivity());
  for (const Sink::Activity& listed : runs) {
    if (const absl::Duration age = now - listed.updated; age <= retention.age) {
      ABSL_ASSIGN_OR_RETURN(const uint64_t bytes, sink.UsedBytes());
      if (bytes <= retention.bytes || age <= Retention::kGrace) break;
    }
    if (spared(listed.run)) continue;
    ABSL_ASSIGN_OR_RETURN(const bool deleted, sink.DeleteRun(listed));
    if (!deleted) continue;
    on_deleted(listed.run);
    ABSL_RETURN_IF_ERROR(sink.FreeDeletedRuns());
  }
  return absl::OkStatus();
}

}  // namespace opjudge
