#include "server/service/worker_stock.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/wire/sleep.h"
#include "server/service/telemetry.h"

namespace opjudge {
namespace {

// A start that something else killed earns another try.
constexpr int kStartAttempts = 5;
constexpr absl::Duration kPauseAfterFailedStart = absl::Seconds(10);
constexpr absl::Duration kMaintenanceInterval = absl::Milliseconds(250);
constexpr absl::Duration kShrinkAfter = absl::Seconds(10);
constexpr absl::Duration kRetireExtraAfter = absl::Minutes(1);

absl::Status ExplainFailedStart(const WorkerProcess::Options& options,
                                const absl::Status& failure) {
  if (absl::IsUnavailable(failure)) return absl::FailedPreconditionError(failure.message());
  const std::string_view needs = options.gpu ? "seccomp filters and Landlock" : "seccomp filters";
  return absl::FailedPreconditionError(absl::StrCat(
      "the worker did not start: ", options.program, " ", failure.message(),
      absl::IsPermissionDenied(failure)
          ? absl::StrCat("; serve on a kernel, and in a container, that allow ", needs)
          : "; reinstall opjudge, or build it for this PyTorch: ./dev package --python PATH"));
}

}  // namespace

WorkerStock::WorkerStock(WorkerProcess::Options options, int size)
    : options_(std::move(options)), size_(size), maintainer_([this] { Maintain(); }) {}

WorkerStock::~WorkerStock() {
  Stop();
  maintainer_.join();
  Counted().workers -= std::ssize(idle_);
}

absl::Status WorkerStock::TopUp() {
  Lock lock(mutex_);
  changed_.wait(lock, [this] { return processes_ < size_ || topping_up_ == 0; });
  if (processes_ >= size_) return absl::OkStatus();
  ++topping_up_;
  absl::StatusOr<Lease> lease = Start(lock);
  --topping_up_;
  changed_.notify_all();
  if (!lease.ok()) return lease.status();
  idle_.push_back(*std::move(lease));
  return absl::OkStatus();
}

absl::StatusOr<WorkerStock::Lease> WorkerStock::Take(const std::string& owner) {
  Lock lock(mutex_);
  for (Lease& other : idle_) {
    // The GPU's memory is for whoever has the turn. `InspectIdle` finds a process that has died.
    if (options_.gpu && other.owner != owner) other.process->Tidy(/*shrink=*/true).IgnoreError();
  }
  const auto is_unused = [](const Lease& lease) { return !lease.owner; };
  while (true) {
    auto found = std::ranges::find(idle_, owner, &Lease::owner);
    if (found == idle_.end()) found = std::ranges::find_if(idle_, is_unused);
    if (found != idle_.end()) {
      Lease lease = std::move(*found);
      idle_.erase(found);
      if (!lease.process->child().ExitStatus()) {
        lease.owner = owner;
        return lease;
      }
      const absl::Status reason = lease.process->Check();
      End(std::move(lease), reason, lock);
    } else if (topping_up_ > 0) {
      changed_.wait(lock);
    } else {
      absl::StatusOr<Lease> lease = Start(lock);
      if (lease.ok()) lease->owner = owner;
      return lease;
    }
  }
}

void WorkerStock::Return(Lease lease, const absl::Status& status) {
  Lock lock(mutex_);
  if (!status.ok()) return End(std::move(lease), status, lock);
  lease.idle_since = absl::Now();
  idle_.push_front(std::move(lease));
  if (topping_up_ > 0) changed_.notify_all();
  if (processes_ <= size_ + (options_.gpu ? kMaxExtraOnGpu : kMaxExtraProcesses)) return;
  Lease oldest = std::move(idle_.back());
  idle_.pop_back();
  End(std::move(oldest), absl::OkStatus(), lock);
}

absl::StatusOr<WorkerStock::Lease> WorkerStock::Start(Lock& lock) {
  if (stop_.stop_requested()) return absl::CancelledError("the server is stopping");
  if (absl::Now() < next_start_) return start_error_;
  ++processes_;
  lock.unlock();
  auto process = WorkerProcess::Start(options_, stop_.get_token());
  for (int attempt = 1; attempt < kStartAttempts && absl::IsAborted(process.status()); ++attempt) {
    Log("worker-died", {{"reason", process.status().message()}});
    process = WorkerProcess::Start(options_, stop_.get_token());
  }
  lock.lock();
  if (!process.ok()) {
    --processes_;
    if (absl::IsCancelled(process.status())) return absl::CancelledError("the server is stopping");
    if (unreplaced_ > 0) Log("worker-not-restarted", {{"reason", process.status().message()}});
    next_start_ = absl::Now() + kPauseAfterFailedStart;
    start_error_ = ExplainFailedStart(options_, process.status());
    return start_error_;
  }
  ++Counted().workers;
  if (unreplaced_ > 0) {
    --unreplaced_;
    ++Counted().worker_restarts;
    Log("worker-restarted", {{"pid", (*process)->child().pid()}});
  }
  return Lease{.process = *std::move(process), .idle_since = absl::Now()};
}

void WorkerStock::End(Lease lease, const absl::Status& reason, Lock& lock) {
  --processes_;
  --Counted().workers;
  const bool is_loss = !reason.ok() && !stop_.stop_requested();
  if (is_loss) ++unreplaced_;
  lock.unlock();
  if (is_loss) {
    WorkerChild& child = lease.process->child();
    Log(absl::IsDeadlineExceeded(reason) ? "worker-timed-out" : "worker-died",
        {{"pid", child.pid()},
         {"owner", lease.owner.value_or("")},
         {"reason", reason.message()},
         {"output", child.Output()}});
  }
  // A large process takes a while to die.
  lease.process.reset();
  lock.lock();
}

void WorkerStock::Maintain() {
  while (Sleep(kMaintenanceInterval, stop_.get_token())) {
    InspectIdle();
    // Whoever needs a process gets the error.
    TopUp().IgnoreError();
  }
}

void WorkerStock::InspectIdle() {
  Lock lock(mutex_);
  std::vector<std::pair<Lease, absl::Status>> ended;
  uint64_t kept_bytes = 0;
  for (auto lease = idle_.begin(); lease != idle_.end();) {
    const absl::Duration idle = absl::Now() - lease->idle_since;
    const bool shrink = idle > kShrinkAfter || kept_bytes > options_.memory_bytes / 4;
    absl::Status status = lease->process->Check();
    kept_bytes += lease->process->resident_bytes();
    if (status.ok()) status = lease->process->Tidy(shrink);
    const bool is_extra = processes_ - std::ssize(ended) > size_ && idle > kRetireExtraAfter;
    if (status.ok() && !is_extra) {
      ++lease;
    } else {
      ended.emplace_back(std::move(*lease), status);
      lease = idle_.erase(lease);
    }
  }
  for (auto& [lease, reason] : ended) End(std::move(lease), reason, lock);
}

}  // namespace opjudge
