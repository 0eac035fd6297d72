// How the device differs when it stands in for a server's GPU, under gpu_backend.cc.

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace opjudge::simulator {

struct GpuMode {
  // It then has float64, and a kernel that throws ruins it for good.
  bool on = false;
  std::size_t capacity = SIZE_MAX;
  // An operator without a kernel, such as "aten::erf".
  std::string lacks;
};

inline GpuMode gpu_mode;

// Where the bytes behind a decoy's address lie. Aborts on any other address.
const void* BehindDecoy(const void* address);

}  // namespace opjudge::simulator
