#include "server/replay/meter.h"

#include <algorithm>

#include "server/standards/calibrated.h"
#include "server/standards/exact.h"

namespace opjudge {
namespace {

class HostMeter final : public Meter {
 public:
  Metrics Measure(const Comparison& comparison, const Tolerance& tolerance) const override {
    return opjudge::Measure(comparison, tolerance);
  }

  Assessment AssessCalibrated(const Metrics& metrics, const Comparison& comparison,
                              const Tolerance& tolerance) const override {
    return opjudge::AssessCalibrated(metrics, comparison, tolerance);
  }

  Assessment AssessExact(const Comparison& comparison, bool flush_to_zero) const override {
    return opjudge::AssessExact(comparison, flush_to_zero);
  }

  std::vector<double> Gather(const Values& values,
                             std::span<const int64_t> indices) const override {
    std::vector<double> gathered(indices.size());
    std::ranges::transform(indices, gathered.begin(),
                           [&](int64_t index) { return values.At(index); });
    return gathered;
  }
};

const HostMeter kHostMeter;
const Meter* device_meter = nullptr;

}  // namespace

const Meter& MeterFor(bool on_host) { return on_host ? kHostMeter : *device_meter; }

void SetDeviceMeter(const Meter* meter) { device_meter = meter; }

}  // namespace opjudge
