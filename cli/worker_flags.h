// The flags of `opjudge serve` for the workers.
#pragma once

#include <string>
#include <vector>

#include "CLI/App.hpp"
#include "absl/status/status.h"
#include "server/service/worker_pool.h"

namespace opjudge {

void AddWorkerFlags(CLI::App& serve, WorkerPool::Options& options);

// Sets the GPUs that the values of --device name, once a worker has found them.
absl::Status ChooseDevices(const std::vector<std::string>& names, WorkerPool::Options& options);

}  // namespace opjudge
