// The worker's GPU for tests. It takes its habits from variables that reach a worker:
//
//   CUDA_SIMULATED_BYTES   its memory
//   CUDA_SIMULATED_LACKS   an operator that it has no kernel for
//   CUDA_SIMULATED_FAULT   an operator whose results are 1% too large

#include <dlfcn.h>

#include <cstdlib>
#include <stdexcept>
#include <string>

#include "server/replay/backend.h"
#include "server/replay/kernel_meter.h"

namespace opjudge {
namespace {

void* simulator = nullptr;

template <typename Function>
Function* Control(const char* name) {
  return reinterpret_cast<Function*>(dlsym(simulator, name));
}

const char* Setting(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value == nullptr ? otherwise : value;
}

// As a kernel on the current stream would find them.
Values Locate(Values values) {
  if (values.data != nullptr)
    values.data = Control<const void*(const void*)>("SimulatorLocate")(values.data);
  return values;
}

Comparison Locate(Comparison comparison) {
  for (Values* values :
       {&comparison.device, &comparison.reference, &comparison.baseline, &comparison.spread}) {
    *values = Locate(*values);
  }
  return comparison;
}

class SimulatedMeter final : public KernelMeter {
 public:
  using KernelMeter::KernelMeter;

  Metrics Measure(const Comparison& comparison, const Tolerance& tolerance) const override {
    return KernelMeter::Measure(Locate(comparison), tolerance);
  }

  Assessment AssessExact(const Comparison& comparison, bool flush_to_zero) const override {
    return KernelMeter::AssessExact(Locate(comparison), flush_to_zero);
  }

  std::vector<double> Gather(const Values& values,
                             std::span<const int64_t> indices) const override {
    return KernelMeter::Gather(Locate(values), indices);
  }
};

std::filesystem::path KernelsLibrary() { return OwnLibraryFolder() / "libopjudge_host_kernels.so"; }

}  // namespace

c10::DeviceType LoadBackend() {
  simulator = dlopen((OwnLibraryFolder() / "libsimulator.so").c_str(), RTLD_NOW);
  if (simulator == nullptr) throw std::runtime_error(dlerror());
  c10::register_privateuse1_backend("sim");
  Control<void(size_t, const char*)>("SimulatorActAsGpu")(
      std::stoull(Setting("CUDA_SIMULATED_BYTES", "4000000000")),
      Setting("CUDA_SIMULATED_LACKS", ""));
  Control<void(const char*, bool)>("SimulatorSetFault")(Setting("CUDA_SIMULATED_FAULT", ""), true);
  return c10::kPrivateUse1;
}

// The library is loaded only now, inside the sandbox, as parts of cuDNN are.
std::unique_ptr<Meter> OpenMeter(int device_index) {
  return std::make_unique<SimulatedMeter>(KernelsLibrary(), device_index);
}

}  // namespace opjudge
