#pragma once

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/service/worker_process.h"

namespace opjudge {

// The worker processes of a server. Each serves one owner for life, so that nothing in its memory
// can reach another's verdicts. Safe to call from many threads, which must live until `Stop`.
class WorkerStock {
 public:
  // How many processes beyond `size` may wait for their owners.
  static constexpr int kMaxExtraProcesses = 32;
  // Each of these holds a context in the GPU's memory, which it cannot give back.
  static constexpr int kMaxExtraOnGpu = 7;

  // A process, with the owner that it has served, if any.
  struct Lease {
    std::unique_ptr<WorkerProcess> process;
    std::optional<std::string> owner;
    absl::Time idle_since;
  };

  // Keeps at least `size` processes.
  WorkerStock(WorkerProcess::Options options, int size);
  ~WorkerStock();

  // Starts one process if there are too few. After a failure, starts repeat its error for a while.
  absl::Status TopUp();

  // An idle process of this owner, or else an unused or new one.
  absl::StatusOr<Lease> Take(const std::string& owner);
  // `status` is the process's latest: it is kept unless that is an error.
  void Return(Lease lease, const absl::Status& status);

  // Interrupts all replays and starts, for good.
  void Stop() { stop_.request_stop(); }

 private:
  using Lock = std::unique_lock<std::mutex>;

  // These two release the lock for a while.
  absl::StatusOr<Lease> Start(Lock& lock);
  void End(Lease lease, const absl::Status& reason, Lock& lock);

  void Maintain();
  void InspectIdle();

  const WorkerProcess::Options options_;
  const int size_;
  std::stop_source stop_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Lease> idle_;  // the one that worked last comes first
  int processes_ = 0;      // idle, busy or starting
  int topping_up_ = 0;
  int unreplaced_ = 0;
  absl::Status start_error_;
  absl::Time next_start_ = absl::InfinitePast();
  std::jthread maintainer_;
};

}  // namespace opjudge
