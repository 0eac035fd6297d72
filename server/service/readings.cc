#include "server/service/readings.h"

#include "absl/time/clock.h"
#include "server/service/telemetry.h"

namespace opjudge {
namespace {

const absl::Time kStart = absl::Now();

}  // namespace

std::vector<Reading> TakeReadings(Sink& sink, const Gate* gate) {
  const Counters& now = Counted();
  constexpr std::string_view kVerdicts = "Verdicts stored.";
  std::vector<Reading> readings = {
      {"calls_total", "Calls received, those sent again included.", now.calls},
      {"verdicts_total", kVerdicts, now.verdicts[v1::STATUS_PASS], "pass"},
      {"verdicts_total", kVerdicts, now.verdicts[v1::STATUS_WARN], "warn"},
      {"verdicts_total", kVerdicts, now.verdicts[v1::STATUS_FAIL], "fail"},
      {"verdicts_total", kVerdicts, now.verdicts[v1::STATUS_SKIP], "skip"},
      {"tensor_bytes_total", "Bytes of the calls' tensors.", now.tensor_bytes},
      {"received_bytes_total", "Those of them that had to travel.", now.received_bytes},
      {"gpu_calls_total", "Calls that a GPU has passed.", now.gpu_calls},
      {"worker_restarts_total", "Workers that died or hung.", now.worker_restarts},
      {"refusals_total", "Requests refused for their certificate.", now.refusals},
      {"store_failures_total", "Transactions that failed.", now.store_failures},
      {"deleted_runs_total", "Runs that retention has deleted.", now.deleted_runs},
      {"streams", "Open streams.", now.streams},
      {"queued_calls", "Calls that wait for a worker.", now.queued_calls},
      {"held_bytes", "Bytes of tensors in memory.", now.held_bytes},
      {"workers", "Worker processes.", now.workers},
      {"busy_workers", "Workers that are replaying.", now.busy_workers},
      {"start_time_seconds", "When the server started.", absl::ToUnixSeconds(kStart)},
  };
  if (const absl::StatusOr<uint64_t> bytes = sink.UsedBytes(); bytes.ok()) {
    readings.push_back({"store_bytes", "Bytes that the runs take.", static_cast<int64_t>(*bytes)});
  }
  if (gate != nullptr) {
    readings.push_back({"certificate_expiry_time_seconds", "When the server's certificate expires.",
                        absl::ToUnixSeconds(gate->expiry())});
  }
  return readings;
}

}  // namespace opjudge
