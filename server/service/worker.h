#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "server/service/batch.h"
#include "server/service/worker_process.h"

namespace opjudge {

// A worker process, and its successors when it dies or hangs. For one thread.
class Worker {
 public:
  struct Options {
    std::string program;
    std::vector<std::string> plugins;
    int threads = 1;
    absl::Duration call_timeout = absl::Minutes(10);
  };

  Worker(Options options, std::stop_token stop);

  // Starts a process unless one is running. After a failure, repeats the error for a while instead.
  absl::Status EnsureStarted();

  // Gives every call of the batch its verdict: a skip, if the call ends a process even when tried
  // alone. An error means that there is no process to ask, or no stream to answer.
  absl::Status Judge(const std::shared_ptr<const WorkContext>& context, Batch& batch);

 private:
  absl::Status RetryAlone(const std::shared_ptr<const WorkContext>& context, v1::Call* call,
                          Batch& batch);

  const Options options_;
  const std::stop_token stop_;
  std::unique_ptr<WorkerProcess> process_;
  absl::Status start_error_;
  absl::Time next_start_ = absl::InfinitePast();
};

}  // namespace opjudge
