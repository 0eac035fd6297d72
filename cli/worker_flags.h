// The flags of `opjudge serve` for the workers.
#pragma once

#include "CLI/App.hpp"
#include "server/service/worker_pool.h"

namespace opjudge {

void AddWorkerFlags(CLI::App& serve, WorkerPool::Options& options);

}  // namespace opjudge
