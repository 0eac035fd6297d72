#include "server/service/worker.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace opjudge {
namespace {

// A signal during the start may have come from outside, so it earns another try.
constexpr int kStartAttempts = 3;
constexpr absl::Duration kPauseAfterFailedStart = absl::Seconds(10);

}  // namespace

Worker::Worker(Options options, std::stop_token stop)
    : options_(std::move(options)), stop_(std::move(stop)) {}

absl::Status Worker::EnsureStarted() {
  if (process_) return absl::OkStatus();
  if (stop_.stop_requested()) return absl::CancelledError("the server is stopping");
  if (absl::Now() < next_start_) return start_error_;

  absl::Status failure;
  for (int attempt = 0; attempt < kStartAttempts; ++attempt) {
    auto process =
        WorkerProcess::Start(options_.program, options_.plugins, options_.threads, stop_);
    if (process.ok()) {
      process_ = *std::move(process);
      return absl::OkStatus();
    }
    failure = process.status();
    if (!absl::IsAborted(failure)) break;
  }
  next_start_ = absl::Now() + kPauseAfterFailedStart;
  start_error_ = absl::FailedPreconditionError(
      absl::StrCat("the worker did not start: ", options_.program, " ", failure.message(),
                   "; reinstall opjudge, and check that its libtorch is in place"));
  return start_error_;
}

absl::Status Worker::Judge(const std::shared_ptr<const WorkContext>& context, Batch& batch) {
  if (absl::Status started = EnsureStarted(); !started.ok()) return started;
  if (process_->Judge(context, batch.calls, options_.call_timeout, batch).ok()) {
    return absl::OkStatus();
  }
  process_.reset();
  for (v1::Call* call : batch.calls) {
    if (absl::Status status = RetryAlone(context, call, batch); !status.ok()) return status;
  }
  return absl::OkStatus();
}

absl::Status Worker::RetryAlone(const std::shared_ptr<const WorkContext>& context, v1::Call* call,
                                Batch& batch) {
  if (context->closed) return absl::CancelledError("the stream has ended");
  if (absl::Status started = EnsureStarted(); !started.ok()) return started;
  absl::Status status = process_->Judge(context, {&call, 1}, options_.call_timeout, batch);
  if (status.ok()) return status;
  process_.reset();
  if (absl::IsCancelled(status)) return status;
  const bool timed_out = absl::IsDeadlineExceeded(status);
  batch.AddSkip(call->mutable_origin(), timed_out ? v1::CAUSE_TIME_OUT : v1::CAUSE_WORKER_DIED,
                absl::StrCat("the worker ", status.message(), " when it replayed this call alone",
                             timed_out ? "; raise the server's --call-timeout" : ""));
  return absl::OkStatus();
}

}  // namespace opjudge
