// The standards' kernels, for operands wherever they lie.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "server/standards/assessment.h"
#include "server/standards/metrics.h"
#include "server/standards/tolerance.h"
#include "server/standards/values.h"

namespace opjudge {

// server/standards/device_kernels.h describes these functions.
class Meter {
 public:
  virtual ~Meter() = default;

  virtual Metrics Measure(const Comparison& comparison, const Tolerance& tolerance) const = 0;
  virtual Assessment AssessCalibrated(const Metrics& metrics, const Comparison& comparison,
                                      const Tolerance& tolerance) const = 0;
  virtual Assessment AssessExact(const Comparison& comparison, bool flush_to_zero) const = 0;
  virtual std::vector<double> Gather(const Values& values,
                                     std::span<const int64_t> indices) const = 0;
};

// For the host's memory, or else that of the one device that a process may have.
const Meter& MeterFor(bool on_host);
void SetDeviceMeter(const Meter* meter);

}  // namespace opjudge
