#include "server/standards/device_kernels.h"

#include <dlfcn.h>

#include <algorithm>
#include <format>

#include "server/standards/block.h"
#include "server/standards/calibrated.h"
#include "server/standards/exact.h"
#include "server/standards/kernel_table.h"
#include "server/standards/raw.h"

namespace opjudge {
namespace {

const KernelTable* LoadTable(const std::filesystem::path& library) {
  constexpr std::string_view kCure = "build it with `./dev cuda`";
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = handle == nullptr ? nullptr : dlsym(handle, "OpjudgeKernelTable");
  if (entry == nullptr) {
    throw DeviceKernelError(
        std::format("cannot load the GPU's kernel library ({}); {}", dlerror(), kCure));
  }
  const KernelTable* table = reinterpret_cast<decltype(&OpjudgeKernelTable)>(entry)();
  if (table->version != kKernelTableVersion) {
    throw DeviceKernelError(
        std::format("{} is from another version of opjudge; {}", library.string(), kCure));
  }
  return table;
}

template <typename Job, typename Result>
void Run(const char* (*kernel)(const DeviceQueue*, const Job*, Result*), const DeviceQueue& queue,
         const Job& job, Result* result) {
  if (const char* error = kernel(&queue, &job, result)) {
    throw DeviceKernelError(
        std::format("the metrics kernel cannot run on GPU {}: {}", queue.device_index, error));
  }
}

}  // namespace

DeviceKernels::DeviceKernels(const std::filesystem::path& library, int device_index, void* stream)
    : table_(LoadTable(library)), device_index_(device_index), stream_(stream) {
  PartialMetrics of_nothing;
  Run(table_->measure, {device_index_, stream_}, MeasureJob{}, &of_nothing);
}

Metrics DeviceKernels::Measure(const Comparison& comparison, const Tolerance& tolerance) const {
  const MeasureJob job{Raw(comparison), ScalesFor(*comparison.device.dtype, tolerance), tolerance};
  PartialMetrics whole;
  Run(table_->measure, {device_index_, stream_}, job, &whole);
  // A device pads nothing, but its metrics must be those of this host's CPU.
  Merge(SumPadding(job.scales, job.comparison.count), whole.sums);
  return Conclude(whole, job.comparison.count);
}

Assessment DeviceKernels::AssessCalibrated(const Metrics& metrics, const Comparison& comparison,
                                           const Tolerance& tolerance) const {
  return RateCalibrated(metrics, *comparison.device.dtype, tolerance);
}

Assessment DeviceKernels::AssessExact(const Comparison& comparison, bool flush_to_zero) const {
  const ExactJob job{Raw(comparison), flush_to_zero};
  Occurrences wrong;
  Run(table_->compare, {device_index_, stream_}, job, &wrong);
  return RateExact(wrong.count, job.comparison.count);
}

std::vector<double> DeviceKernels::Gather(const Values& values,
                                          std::span<const int64_t> indices) const {
  std::vector<double> gathered(indices.size());
  GatherJob job{Raw(values)};
  for (size_t begin = 0; begin < indices.size(); begin += job.count) {
    job.count = static_cast<int>(std::min<size_t>(GatherJob::kCapacity, indices.size() - begin));
    std::ranges::copy(indices.subspan(begin, job.count), job.indices);
    Run(table_->gather, {device_index_, stream_}, job, &gathered[begin]);
  }
  return gathered;
}

}  // namespace opjudge
