#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/service/batch.h"
#include "server/service/blob_store.h"
#include "server/service/rota.h"
#include "server/service/worker.h"
#include "server/service/worker_memory.h"

namespace opjudge {

// Shares the time of worker processes evenly between owners, and an owner's between its streams.
// Safe to call from many threads.
class WorkerPool {
 public:
  struct Options {
    // The path of `opjudge-worker`.
    std::string program;
    // Shared libraries with bench functions.
    std::vector<std::string> plugins;
    // 0 means one for each available core, up to 8. The workers divide the cores between them.
    int workers = 0;
    absl::Duration call_timeout = absl::Minutes(10);
    // The most that one worker may hold, beside the tensors that it was sent.
    uint64_t memory_bytes = DefaultWorkerMemory();
    // If not, workers run even where they cannot be confined.
    bool must_confine = true;
    // If there are any, each has one worker, and `workers` does not count. Only for streams whose
    // blobs have hashes.
    std::vector<int> gpus;
    // A call with fewer bytes is judged sooner on the CPU.
    uint64_t min_gpu_bytes = uint64_t{256} << 10;
  };

  // Gets calls with their verdicts, in any order and on any of the pool's threads, or the reason
  // why no worker could be asked.
  using OnJudged = std::function<void(absl::StatusOr<Batch>)>;

  // The queue of one stream.
  struct Lane;

  // Returns at once, while the workers start.
  explicit WorkerPool(const Options& options);
  // Kills the workers. All lanes must be closed.
  ~WorkerPool();

  // Waits until each worker has started or one has failed to. Empty if that takes longer.
  std::optional<absl::Status> AwaitStarted(absl::Duration timeout);

  uint64_t worker_memory_bytes() const { return worker_memory_bytes_; }

  std::shared_ptr<Lane> Open(const std::string& owner, const BlobStore& blobs, std::string standard,
                             std::unique_ptr<EvidenceKeeper> keeper, OnJudged on_judged);
  void Submit(const std::shared_ptr<Lane>& lane, Batch batch);
  // Drops the lane's calls. Verdicts that are reached from now on are dropped too, so the memory
  // may change; earlier ones may still be on their way to `on_judged`.
  void Close(const std::shared_ptr<Lane>& lane);

 private:
  struct Owner {
    TimeUsed used;
    Rota<Lane> lanes;  // those that have calls
  };
  struct Task {
    std::shared_ptr<Lane> lane;
    Batch batch;
    TimeUsed::Time began;
  };

  void Work(const Worker::Options& options, const std::stop_token& stop);
  std::optional<Task> TakeTask(const std::stop_token& stop);
  void EndTask(const Task& task);
  void LeaveRota(Lane& lane);

  const uint64_t worker_memory_bytes_;
  const uint64_t max_batch_bytes_;

  std::mutex mutex_;
  std::condition_variable_any work_arrived_;
  std::condition_variable worker_started_;
  // An owner outlives its lanes, so that reconnecting does not clear the time that it has had.
  std::map<std::string, Owner> owners_;
  Rota<Owner> turns_;  // the owners that have calls
  uint64_t lanes_opened_ = 0;
  size_t idle_workers_ = 0;
  int starting_workers_ = 0;
  absl::Status start_error_;
  std::vector<std::jthread> threads_;
};

}  // namespace opjudge
