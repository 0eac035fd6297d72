#include "cli/worker_flags.h"

#include <set>
#include <string_view>
#include <utility>

#include "CLI/CLI.hpp"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "cli/flags.h"
#include "server/service/worker_probes.h"

namespace opjudge {

void AddWorkerFlags(CLI::App& serve, WorkerPool::Options& options) {
  AddWorkersFlag(serve, options.workers);
  AddPluginFlag(serve, options.plugins);
  AddDurationFlag(serve, "--call-timeout", options.call_timeout,
                  "When to give up on a replay (default: 10m)");
  AddSizeFlag(serve, "--worker-memory", options.memory_bytes,
              "What one replay may take (default: three quarters of the memory)")
      ->check(CLI::Range(kMinWorkerMemory, uint64_t{1} << 50).description(""));
  AddSizeFlag(serve, "--gpu-min-size", options.min_gpu_bytes,
              "Calls with fewer bytes of tensors stay on the CPU (default: 256KiB)");
}

absl::Status ChooseDevices(const std::vector<std::string>& names, WorkerPool::Options& options) {
  if (names == std::vector<std::string>{"cpu"}) return absl::OkStatus();
  std::set<uint32_t> chosen;
  bool all = false;
  for (const std::string& name : names) {
    std::string_view number = name;
    if (uint32_t index = 0;
        absl::ConsumePrefix(&number, "cuda:") && absl::SimpleAtoi(number, &index)) {
      chosen.insert(index);
    } else if (name == "cuda") {
      all = true;
    } else {
      return absl::InvalidArgumentError(absl::StrCat(
          "'", name,
          "' names no GPU; give --device either cpu alone, cuda, or such as cuda:0 cuda:2"));
    }
  }
  if (options.workers > 0) {
    return absl::InvalidArgumentError("each GPU has one worker; leave out --workers");
  }
  const absl::StatusOr<int> count = CountGpus(options.program);
  if (!count.ok()) return count.status();
  if (!chosen.empty() && std::cmp_greater_equal(*chosen.rbegin(), *count)) {
    return absl::InvalidArgumentError(absl::StrCat("there is no cuda:", *chosen.rbegin(),
                                                   ", as the last GPU is cuda:", *count - 1,
                                                   "; check --device and CUDA_VISIBLE_DEVICES"));
  }
  for (int index = 0; index < *count; ++index) {
    if (all || chosen.contains(index)) options.gpus.push_back(index);
  }
  return absl::OkStatus();
}

}  // namespace opjudge
