#include "server/service/worker.h"

#include <string_view>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace opjudge {
namespace {

// A kill from outside says little about the call. But the system may have run out of memory
// because of it, so the tries must end.
constexpr int kMaxKillsAlone = 3;

void Skip(v1::Call* call, const absl::Status& loss, Batch& batch) {
  const auto add = [&](v1::Cause cause, std::string_view cure) {
    batch.AddSkip(
        call->mutable_origin(), cause,
        absl::StrCat("the worker ", loss.message(), " when it replayed this call alone", cure));
  };
  if (absl::IsDeadlineExceeded(loss)) {
    add(v1::CAUSE_TIME_OUT, "; raise the server's --call-timeout");
  } else if (absl::IsResourceExhausted(loss)) {
    add(v1::CAUSE_RESOURCE_LIMIT, "; raise the server's --worker-memory");
  } else {
    add(v1::CAUSE_WORKER_DIED, "");
  }
}

}  // namespace

Worker::Worker(Options options, const std::stop_token& stop)
    : options_(std::move(options)), on_stop_(stop, [this] { options_.stock->Stop(); }) {}

absl::Status Worker::Judge(const std::shared_ptr<const WorkContext>& context, Batch& batch) const {
  std::span<v1::Call* const> rest = batch.calls;
  absl::Status loss;
  ABSL_RETURN_IF_ERROR(Try(context, rest, batch, /*cpu_only=*/false, loss));
  for (v1::Call* call : rest) ABSL_RETURN_IF_ERROR(RetryAlone(context, call, batch));
  ABSL_RETURN_IF_ERROR(context->CheckIntact());
  for (size_t index = 0; index < batch.calls.size() && context->keeper != nullptr; ++index) {
    v1::Verdict& verdict = *batch.verdicts[index];
    if (verdict.status() == v1::STATUS_FAIL) GatherEvidence(context, *batch.calls[index], verdict);
  }
  return absl::OkStatus();
}

void Worker::GatherEvidence(const std::shared_ptr<const WorkContext>& context, const v1::Call& call,
                            v1::Verdict& verdict) const {
  const uint64_t room = context->CheckIntact().ok() ? context->keeper->RoomFor(call, verdict) : 0;
  if (room == 0) return;
  absl::StatusOr<WorkerStock::Lease> lease = options_.stock->Take(context->owner);
  if (!lease.ok()) return;
  v1::WorkResponse response;
  std::string data;
  const absl::Status loss =
      lease->process->Explain(context, call, room, options_.call_timeout, response, data);
  options_.stock->Return(*std::move(lease), loss);
  if (!loss.ok() || !context->CheckIntact().ok()) return;
  if (response.has_error_map()) *verdict.mutable_error_map() = response.error_map();
  if (!response.has_evidence()) return;
  response.mutable_evidence()->set_reason(verdict.reason());
  context->keeper->Keep({response.evidence(), data}, verdict);
}

absl::Status Worker::Try(const std::shared_ptr<const WorkContext>& context,
                         std::span<v1::Call* const>& calls, Batch& batch, bool cpu_only,
                         absl::Status& loss) const {
  ABSL_RETURN_IF_ERROR(context->CheckIntact());
  ABSL_ASSIGN_OR_RETURN(WorkerStock::Lease lease, options_.stock->Take(context->owner));
  loss = lease.process->Judge(context, calls, options_.call_timeout, batch, cpu_only);
  options_.stock->Return(std::move(lease), loss);
  return absl::IsCancelled(loss) ? loss : absl::OkStatus();
}

absl::Status Worker::RetryAlone(const std::shared_ptr<const WorkContext>& context, v1::Call* call,
                                Batch& batch) const {
  absl::Status loss;
  int kills = 0;
  do {
    std::span<v1::Call* const> alone(&call, 1);
    if (absl::Status status = Try(context, alone, batch, /*cpu_only=*/true, loss); !status.ok())
      return status;
  } while (absl::IsAborted(loss) && ++kills < kMaxKillsAlone);
  if (!loss.ok()) Skip(call, loss, batch);
  return absl::OkStatus();
}

}  // namespace opjudge
