#include "server/service/worker.h"

#include <mutex>
#include <string_view>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace opjudge {
namespace {

using Attempt = WorkerProcess::Attempt;

// The memory may have run out because of the call, so the tries must end.
constexpr int kMaxKillsAlone = 3;

// The calls that have given way for lack of memory take turns in going first.
constinit std::mutex priority_mutex;

// A kill from outside, or for want of memory that others hold or that earlier calls have left.
bool SaysLittleOfTheCall(const absl::Status& loss) {
  return absl::IsAborted(loss) || absl::IsOutOfRange(loss);
}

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
  } else if (absl::IsOutOfRange(loss)) {
    add(v1::CAUSE_RESOURCE_LIMIT, "; give the server more memory, or lower its --memory");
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
  ABSL_RETURN_IF_ERROR(Try(context, rest, batch, Attempt::kFirst, loss));
  for (v1::Call* call : rest) ABSL_RETURN_IF_ERROR(RetryAlone(context, call, batch, loss));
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
  Attachment data;
  const absl::Status loss =
      lease->process->Explain(context, call, room, options_.call_timeout, response, data);
  options_.stock->Return(*std::move(lease), loss);
  if (!loss.ok() || !context->CheckIntact().ok()) return;
  if (response.has_error_map()) *verdict.mutable_error_map() = response.error_map();
  if (!response.has_evidence()) return;
  response.mutable_evidence()->set_reason(verdict.reason());
  context->keeper->Keep({response.evidence(), data.bytes}, verdict);
}

absl::Status Worker::Try(const std::shared_ptr<const WorkContext>& context,
                         std::span<v1::Call* const>& calls, Batch& batch, Attempt attempt,
                         absl::Status& loss) const {
  ABSL_RETURN_IF_ERROR(context->CheckIntact());
  ABSL_ASSIGN_OR_RETURN(WorkerStock::Lease lease, options_.stock->Take(context->owner));
  loss = lease.process->Judge(context, calls, options_.call_timeout, batch, attempt);
  options_.stock->Return(std::move(lease), loss);
  return absl::IsCancelled(loss) ? loss : absl::OkStatus();
}

absl::Status Worker::RetryAlone(const std::shared_ptr<const WorkContext>& context, v1::Call* call,
                                Batch& batch, absl::Status loss) const {
  std::unique_lock priority(priority_mutex, std::defer_lock);
  const auto needs_priority = [&] { return absl::IsOutOfRange(loss) && !priority.owns_lock(); };
  int kills = 0;
  do {
    if (needs_priority()) priority.lock();
    const Attempt attempt = priority.owns_lock() ? Attempt::kWithPriority : Attempt::kOnCpu;
    std::span<v1::Call* const> alone(&call, 1);
    ABSL_RETURN_IF_ERROR(Try(context, alone, batch, attempt, loss));
  } while (needs_priority() || (SaysLittleOfTheCall(loss) && ++kills < kMaxKillsAlone));
  if (!loss.ok()) Skip(call, loss, batch);
  return absl::OkStatus();
}

}  // namespace opjudge
