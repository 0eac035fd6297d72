#include "server/service/worker_probes.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "server/service/worker_memory.h"
#include "server/service/worker_process.h"

namespace opjudge {

absl::StatusOr<int> CountGpus(const std::string& program) {
  const auto counter = WorkerProcess::Run({program, "count-gpus"}, DefaultWorkerMemory(), {});
  if (absl::IsUnavailable(counter.status())) return counter.status();
  if (!counter.ok()) {
    return absl::FailedPreconditionError(absl::StrCat("the worker that looked for GPUs ",
                                                      counter.status().message(),
                                                      "; check the driver with nvidia-smi"));
  }
  if (int count = 0; absl::SimpleAtoi((*counter)->greeting(), &count) && count > 0) return count;
  return absl::UnavailableError("there is no GPU; check the driver and CUDA_VISIBLE_DEVICES");
}

absl::Status CheckPlugin(const std::string& program, const std::string& plugin) {
  const auto worker = WorkerProcess::Start({.program = program,
                                            .plugins = {plugin},
                                            .memory_bytes = DefaultWorkerMemory(),
                                            .must_confine = false},
                                           {});
  if (worker.ok() && (*worker)->greeting().empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "the plugin ", plugin, " ",
      worker.ok() ? (*worker)->greeting()
                  : absl::StrCat("did not load: its worker ", worker.status().message(),
                                 "; check what it does at start-up")));
}

}  // namespace opjudge
