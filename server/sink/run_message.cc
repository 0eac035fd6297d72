#include "server/sink/run_message.h"

namespace opjudge {

v1::StoredRun ToMessage(const Run& run) {
  v1::StoredRun message;
  message.set_owner(run.owner);
  message.set_name(run.name);
  message.set_standard(run.standard);
  message.set_command(run.command);
  message.set_started(absl::ToUnixNanos(run.started));
  return message;
}

Run FromMessage(const v1::StoredRun& message) {
  return {message.owner(), message.name(), message.standard(), message.command(),
          absl::FromUnixNanos(message.started())};
}

v1::ListRunsResponse ToMessage(const RunTotals& totals) {
  v1::ListRunsResponse message;
  *message.mutable_run() = ToMessage(totals.run);
  message.set_passed(totals.passed);
  message.set_warned(totals.warned);
  message.set_failed(totals.failed);
  message.set_skipped(totals.skipped);
  message.set_interrupted(totals.interrupted);
  message.set_complete(totals.complete);
  return message;
}

RunTotals FromMessage(const v1::ListRunsResponse& message) {
  const Counts counts{message.passed(), message.warned(), message.failed(), message.skipped(),
                      message.interrupted()};
  return {counts, FromMessage(message.run()), message.complete()};
}

}  // namespace opjudge
