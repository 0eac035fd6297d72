// The standards' kernels for operands that lie in an accelerator's memory. They give what the CPU's
// kernels give, up to the order of summation, for every dtype, and copy back only their results.
//
// The kernels come from a shared library, so that nothing else depends on CUDA. `./dev cuda` puts
// it in `lib/` beside the worker's `bin/`. For tests without a GPU, the same logic runs on host
// memory in //server/standards:libopjudge_host_kernels.so.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "server/standards/assessment.h"
#include "server/standards/metrics.h"
#include "server/standards/tolerance.h"
#include "server/standards/values.h"

namespace opjudge {

inline constexpr std::string_view kCudaKernelsLibrary = "libopjudge_cuda.so";

struct KernelTable;

// The device may be unusable from then on.
struct DeviceKernelError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Each call runs after the work already in the stream, waits for its own result, and throws
// `DeviceKernelError` if the device reports one. Operands must be aligned to their values' size.
// An assessment that is no pass has no reason: judge that output again on the CPU.
class DeviceKernels {
 public:
  // Loads the library for good and tries the device, so call it before the process is confined.
  // `stream` is a `cudaStream_t`; null is the default stream, which is also PyTorch's.
  DeviceKernels(const std::filesystem::path& library, int device_index, void* stream = nullptr);

  // Like the free functions of these names.
  Metrics Measure(const Comparison& comparison, const Tolerance& tolerance) const;
  Assessment AssessCalibrated(const Metrics& metrics, const Comparison& comparison,
                              const Tolerance& tolerance) const;
  Assessment AssessExact(const Comparison& comparison, bool flush_to_zero) const;

  // `values.At(index)` for each index.
  std::vector<double> Gather(const Values& values, std::span<const int64_t> indices) const;

 private:
  const KernelTable* table_;
  int device_index_;
  void* stream_;
};

}  // namespace opjudge
