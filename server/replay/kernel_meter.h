#pragma once

#include <filesystem>

#include "server/replay/meter.h"
#include "server/standards/device_kernels.h"

namespace opjudge {

// Measures on a device's default stream, with the kernels of a shared library.
class KernelMeter : public Meter {
 public:
  KernelMeter(const std::filesystem::path& library, int device_index)
      : kernels_(library, device_index) {}

  Metrics Measure(const Comparison& comparison, const Tolerance& tolerance) const override {
    return kernels_.Measure(comparison, tolerance);
  }

  Assessment AssessCalibrated(const Metrics& metrics, const Comparison& comparison,
                              const Tolerance& tolerance) const override {
    return kernels_.AssessCalibrated(metrics, comparison, tolerance);
  }

  Assessment AssessExact(const Comparison& comparison, bool flush_to_zero) const override {
    return kernels_.AssessExact(comparison, flush_to_zero);
  }

  std::vector<double> Gather(const Values& values,
                             std::span<const int64_t> indices) const override {
    return kernels_.Gather(values, indices);
  }

 private:
  const DeviceKernels kernels_;
};

}  // namespace opjudge
