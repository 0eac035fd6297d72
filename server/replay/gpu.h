// Acquits calls on a GPU. It never convicts: what does not pass there is left to the CPU.
#pragma once

#include <c10/core/Device.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <unordered_map>

#include "proto/opjudge/v1/call.upb.h"
#include "server/replay/invocation.h"
#include "server/replay/meter.h"
#include "server/replay/verdict.h"

namespace opjudge {

class DeviceBlobs;

// This process can no longer use its GPU.
struct GpuFault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Throws if there is none.
int CountGpus(c10::DeviceType type);

// For calls under the calibrated standard, decoded on the host from `memory`. For one thread. Each
// function may throw GpuFault.
class Gpu {
 public:
  // A call with fewer bytes than `min_call_bytes` is left to the CPU. Throws if the GPU is unfit.
  Gpu(c10::Device device, uint64_t min_call_bytes, std::unique_ptr<Meter> (*open_meter)(int index));
  ~Gpu();

  bool IsLargeEnough(const opjudge_v1_Call& call) const;

  // Starts the uploads for a call that comes soon.
  void Prefetch(const Invocation& call, const std::byte* memory);
  std::optional<Verdict> Acquit(const Invocation& call, const std::byte* memory);
  // Devices differ in which outputs they return and in what dtypes, and the CPU is the measure. So
  // calls come here only once it has passed one of their form: their operator and dtypes.
  void NotePassOnCpu(const Invocation& call, const Verdict& verdict);

  // Gives back all memory that it keeps.
  void Release();

  uint64_t acquitted_calls() const { return acquitted_calls_; }

 private:
  struct Form {
    std::ptrdiff_t compared_outputs;
    bool has_kernel = true;
  };

  // Null for a call that stays on the CPU.
  Form* FormIfTaken(const Invocation& call);
  bool MayShareKernels(const Invocation& call) const;
  Verdict Try(const Invocation& call, const std::byte* memory);
  void Await() const;

  const c10::Device device_;
  const uint64_t min_call_bytes_;
  std::unique_ptr<Meter> meter_;
  std::unique_ptr<DeviceBlobs> blobs_;
  std::unordered_map<uint64_t, Form> forms_;
  uint64_t acquitted_calls_ = 0;
};

}  // namespace opjudge
