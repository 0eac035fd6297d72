#include "server/service/worker_pool.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <span>
#include <utility>

namespace opjudge {
namespace {

constexpr int kMaxDefaultWorkers = 8;
constexpr size_t kMaxBatchCalls = 64;
constexpr uint64_t kMaxBatchBytes = uint64_t{2} << 20;
// Less work than this is not worth waking another worker for.
constexpr size_t kMinSharedCalls = 16;
constexpr uint64_t kMinSharedBytes = uint64_t{128} << 10;

int AvailableCores() {
  cpu_set_t allowed;
  int64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                      ? CPU_COUNT(&allowed)
                      : std::thread::hardware_concurrency();
  // A container's share. Without one, the file starts with "max".
  int64_t quota = 0;
  int64_t period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0) {
    cores = std::min(cores, (quota + period - 1) / period);
  }
  return static_cast<int>(std::max<int64_t>(cores, 1));
}

// How many of `calls` one of `idle_workers` takes.
size_t BatchSize(std::span<v1::Call* const> calls, size_t idle_workers) {
  const size_t fair_share = (calls.size() + idle_workers - 1) / idle_workers;
  size_t count = 0;
  uint64_t bytes = 0;
  for (const v1::Call* call : calls.first(std::min(calls.size(), kMaxBatchCalls))) {
    if (count >= fair_share && (count >= kMinSharedCalls || bytes >= kMinSharedBytes)) break;
    for (const v1::Blob& blob : call->blobs()) bytes += blob.size();
    if (count > 0 && bytes > kMaxBatchBytes) break;
    ++count;
  }
  return count;
}

}  // namespace

struct WorkerPool::Lane : WorkContext {
  OnJudged on_judged;
  // Guarded by the pool's mutex.
  std::deque<Batch> waiting;
  size_t taken = 0;  // from the first batch
};

WorkerPool::WorkerPool(const Options& options) {
  const int cores = AvailableCores();
  const int workers = options.workers > 0 ? options.workers : std::min(cores, kMaxDefaultWorkers);
  const WorkerProcess::Options process{options.program, options.plugins,
                                       std::max(1, cores / workers), options.memory_bytes,
                                       options.must_confine};
  const Worker::Options each{std::make_shared<WorkerStock>(process, workers), options.call_timeout};
  starting_workers_ = workers;
  for (int i = 0; i < workers; ++i) {
    threads_.emplace_back([this, each](const std::stop_token& stop) { Work(each, stop); });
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

std::shared_ptr<WorkerPool::Lane> WorkerPool::Open(const std::string& owner,
                                                   std::shared_ptr<SharedMemory> memory,
                                                   std::string standard, OnJudged on_judged) {
  auto lane = std::make_shared<Lane>();
  lane->owner = owner;
  lane->memory = std::move(memory);
  lane->standard = std::move(standard);
  lane->on_judged = std::move(on_judged);
  std::lock_guard lock(mutex_);
  lane->id = ++lanes_opened_;
  return lane;
}

void WorkerPool::Submit(const std::shared_ptr<Lane>& lane, Batch batch) {
  {
    std::lock_guard lock(mutex_);
    if (lane->waiting.empty()) turns_.push_back(lane);
    lane->waiting.push_back(std::move(batch));
  }
  work_arrived_.notify_one();
}

void WorkerPool::Close(const std::shared_ptr<Lane>& lane) {
  std::lock_guard lock(mutex_);
  lane->closed = true;
  lane->waiting.clear();
  std::erase(turns_, lane);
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

  Task task{.lane = std::move(turns_.front())};
  turns_.pop_front();
  Lane& lane = *task.lane;
  const Batch& first = lane.waiting.front();
  const auto rest = std::span(first.calls).subspan(lane.taken);
  const auto calls = rest.first(BatchSize(rest, idle_workers_--));
  task.batch.arena = first.arena;
  task.batch.calls.assign(calls.begin(), calls.end());

  lane.taken += calls.size();
  if (lane.taken == first.calls.size()) {
    lane.waiting.pop_front();
    lane.taken = 0;
  }
  if (!lane.waiting.empty()) turns_.push_back(task.lane);
  if (!turns_.empty()) work_arrived_.notify_one();
  return task;
}

}  // namespace opjudge
