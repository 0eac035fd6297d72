#include "server/service/worker_pool.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <span>
#include <utility>

#include "server/service/host_limits.h"
#include "server/service/telemetry.h"

namespace opjudge {
namespace {

constexpr int kMaxDefaultWorkers = 8;
constexpr size_t kMaxBatchCalls = 64;
constexpr uint64_t kMaxBatchBytes = uint64_t{2} << 20;
// A GPU loads the next call of a batch while it replays this one.
constexpr uint64_t kMaxGpuBatchBytes = uint64_t{1} << 30;
// Less work than this is not worth waking another worker for.
constexpr size_t kMinSharedCalls = 16;
constexpr uint64_t kMinSharedBytes = uint64_t{128} << 10;
// A batch cannot be interrupted, so one of slow calls is cut to about this.
constexpr TimeUsed::Time kTurn = std::chrono::milliseconds(100);

TimeUsed::Time Now() {
  static const auto kStart = std::chrono::steady_clock::now();
  return std::chrono::steady_clock::now() - kStart;
}

// How many of `calls` one of `idle_workers` takes.
size_t BatchSize(std::span<v1::Call* const> calls, size_t at_most, uint64_t max_bytes,
                 size_t idle_workers) {
  const size_t fair_share = (calls.size() + idle_workers - 1) / idle_workers;
  size_t count = 0;
  uint64_t bytes = 0;
  for (const v1::Call* call : calls.first(std::min(calls.size(), at_most))) {
    if (count >= fair_share && (count >= kMinSharedCalls || bytes >= kMinSharedBytes)) break;
    for (const v1::Blob& blob : call->blobs()) bytes += blob.size();
    if (count > 0 && bytes > max_bytes) break;
    ++count;
  }
  return count;
}

}  // namespace

struct WorkerPool::Lane : WorkContext, std::enable_shared_from_this<Lane> {
  OnJudged on_judged;
  Owner* share = nullptr;  // its owner's
  // Guarded by the pool's mutex.
  std::deque<Batch> waiting;
  size_t taken = 0;  // from the first batch
  int64_t queued_calls = 0;
  TimeUsed used;
  size_t calls_per_turn = kMaxBatchCalls;
};

WorkerPool::WorkerPool(const Options& options)
    : worker_memory_bytes_(options.memory_bytes),
      max_batch_bytes_(options.gpus.empty() ? kMaxBatchBytes : kMaxGpuBatchBytes) {
  const int cores = AvailableCores();
  int workers = options.workers > 0 ? options.workers : std::min(cores, kMaxDefaultWorkers);
  if (!options.gpus.empty()) workers = static_cast<int>(options.gpus.size());
  WorkerProcess::Options process{.program = options.program,
                                 .plugins = options.plugins,
                                 .threads = std::max(1, cores / workers),
                                 .memory_bytes = options.memory_bytes,
                                 .ceiling_bytes = MemoryCeiling(options.memory_bytes),
                                 .must_confine = options.must_confine};
  starting_workers_ = workers;
  const auto start = [&](int count) {
    const Worker::Options each{std::make_shared<WorkerStock>(process, count), options.call_timeout};
    for (int i = 0; i < count; ++i) {
      threads_.emplace_back([this, each](const std::stop_token& stop) { Work(each, stop); });
    }
  };
  if (options.gpus.empty()) start(workers);
  process.min_gpu_bytes = options.min_gpu_bytes;
  for (const int gpu : options.gpus) {
    process.gpu = gpu;
    start(1);
  }
}

WorkerPool::~WorkerPool() {
  // All at once, since a large process takes a while to die.
  for (std::jthread& thread : threads_) thread.request_stop();
}

std::optional<absl::Status> WorkerPool::AwaitStarted(absl::Duration timeout) {
  std::unique_lock lock(mutex_);
  const auto settled = [this] { return starting_workers_ == 0 || !start_error_.ok(); };
  if (!worker_started_.wait_for(lock, absl::ToChronoMilliseconds(timeout), settled)) return {};
  return start_error_;
}

std::shared_ptr<WorkerPool::Lane> WorkerPool::Open(const std::string& owner, const BlobStore& blobs,
                                                   std::string standard,
                                                   std::unique_ptr<EvidenceKeeper> keeper,
                                                   OnJudged on_judged) {
  auto lane = std::make_shared<Lane>();
  lane->owner = owner;
  lane->memory = blobs.memory();
  lane->ledger = blobs.ledger();
  lane->standard = std::move(standard);
  lane->keeper = std::move(keeper);
  lane->on_judged = std::move(on_judged);
  std::lock_guard lock(mutex_);
  lane->id = ++lanes_opened_;
  lane->share = &owners_[owner];
  return lane;
}

void WorkerPool::Submit(const std::shared_ptr<Lane>& lane, Batch batch) {
  {
    std::lock_guard lock(mutex_);
    if (lane->waiting.empty()) {
      const TimeUsed::Time now = Now();
      if (lane->share->lanes.empty()) turns_.Join(*lane->share, now);
      lane->share->lanes.Join(*lane, now);
    }
    lane->queued_calls += std::ssize(batch.calls);
    Counted().queued_calls += std::ssize(batch.calls);
    lane->waiting.push_back(std::move(batch));
  }
  work_arrived_.notify_one();
}

void WorkerPool::Close(const std::shared_ptr<Lane>& lane) {
  std::lock_guard lock(mutex_);
  lane->closed = true;
  lane->waiting.clear();
  Counted().queued_calls -= std::exchange(lane->queued_calls, 0);
  LeaveRota(*lane);
}

// Needs `mutex_`.
void WorkerPool::LeaveRota(Lane& lane) {
  lane.share->lanes.Leave(lane);
  if (lane.share->lanes.empty()) turns_.Leave(*lane.share);
}

void WorkerPool::Work(const Worker::Options& options, const std::stop_token& stop) {
  Worker worker(options, stop);
  const absl::Status started = worker.EnsureStarted();
  {
    std::lock_guard lock(mutex_);
    start_error_.Update(started);
    --starting_workers_;
  }
  worker_started_.notify_all();

  while (std::optional<Task> task = TakeTask(stop)) {
    const absl::Status judged = worker.Judge(task->lane, task->batch);
    EndTask(*task);
    if (task->lane->closed) continue;
    if (judged.ok()) {
      task->lane->on_judged(std::move(task->batch));
    } else {
      task->lane->on_judged(judged);
    }
  }
}

std::optional<WorkerPool::Task> WorkerPool::TakeTask(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  ++idle_workers_;
  if (!work_arrived_.wait(lock, stop, [this] { return !turns_.empty(); })) return std::nullopt;

  const TimeUsed::Time now = Now();
  Lane& lane = turns_.Next(now).lanes.Next(now);
  lane.used.Begin(now);
  lane.share->used.Begin(now);
  Task task{.lane = lane.shared_from_this(), .began = now};
  const Batch& first = lane.waiting.front();
  const auto rest = std::span(first.calls).subspan(lane.taken);
  const auto calls =
      rest.first(BatchSize(rest, lane.calls_per_turn, max_batch_bytes_, idle_workers_--));
  task.batch.arena = first.arena;
  task.batch.calls.assign(calls.begin(), calls.end());

  ++Counted().busy_workers;
  Counted().queued_calls -= std::ssize(calls);
  lane.queued_calls -= std::ssize(calls);
  lane.taken += calls.size();
  if (lane.taken == first.calls.size()) {
    lane.waiting.pop_front();
    lane.taken = 0;
  }
  if (lane.waiting.empty()) LeaveRota(lane);
  if (!turns_.empty()) work_arrived_.notify_one();
  return task;
}

void WorkerPool::EndTask(const Task& task) {
  std::lock_guard lock(mutex_);
  const TimeUsed::Time now = Now();
  task.lane->used.End(now);
  task.lane->share->used.End(now);
  const double calls = static_cast<double>(task.batch.calls.size()) * kTurn / (now - task.began);
  task.lane->calls_per_turn = static_cast<size_t>(std::clamp<double>(calls, 1, kMaxBatchCalls));
  --Counted().busy_workers;
}

}  // namespace opjudge
