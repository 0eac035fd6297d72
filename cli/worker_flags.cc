#include "cli/worker_flags.h"

#include "CLI/CLI.hpp"
#include "cli/flags.h"

namespace opjudge {

void AddWorkerFlags(CLI::App& serve, WorkerPool::Options& options) {
  AddWorkersFlag(serve, options.workers);
  AddPluginFlag(serve, options.plugins);
  AddDurationFlag(serve, "--call-timeout", options.call_timeout,
                  "When to give up on a replay (default: 10m)");
  AddSizeFlag(serve, "--worker-memory", options.memory_bytes,
              "What one replay may take (default: three quarters of the memory)")
      ->check(CLI::Range(kMinWorkerMemory, uint64_t{1} << 50).description(""));
}

}  // namespace opjudge
