#pragma once

#include <functional>
#include <memory>
#include <span>
#include <stop_token>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "server/service/batch.h"
#include "server/service/worker_process.h"
#include "server/service/worker_stock.h"

namespace opjudge {

// Judges one batch at a time, in processes that may die or hang. Whoever calls it must live until
// the stock stops.
class Worker {
 public:
  struct Options {
    std::shared_ptr<WorkerStock> stock;
    absl::Duration call_timeout;
  };

  // `stop` stops the whole stock, and so does the end of a worker.
  Worker(Options options, const std::stop_token& stop);
  ~Worker() { options_.stock->Stop(); }

  // Starts this worker's share of the stock.
  absl::Status EnsureStarted() const { return options_.stock->TopUp(); }

  // Gives every call of the batch its verdict: a skip, if the call ends a process even when tried
  // alone on the CPU. An error means that there is no process to ask, or no stream to answer.
  absl::Status Judge(const std::shared_ptr<const WorkContext>& context, Batch& batch) const;

 private:
  // Drops the calls that get a verdict. Returns an error as `Judge` does, and otherwise sets `loss`
  // to why the process ended, if it did.
  absl::Status Try(const std::shared_ptr<const WorkContext>& context,
                   std::span<v1::Call* const>& calls, Batch& batch, WorkerProcess::Attempt attempt,
                   absl::Status& loss) const;
  // `loss` is what ended the try of its batch.
  absl::Status RetryAlone(const std::shared_ptr<const WorkContext>& context, v1::Call* call,
                          Batch& batch, absl::Status loss) const;
  void GatherEvidence(const std::shared_ptr<const WorkContext>& context, const v1::Call& call,
                      v1::Verdict& verdict) const;

  const Options options_;
  const std::stop_callback<std::function<void()>> on_stop_;
};

}  // namespace opjudge
