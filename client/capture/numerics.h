// Reads from the running process which liberties its kernels may take.
#pragma once

#include <c10/core/DeviceType.h>

#include <cstdint>

#include "proto/opjudge/v1/call.upb.h"

namespace opjudge {

struct Numerics {
  uint32_t matmul_fraction_bits = 0;
  uint32_t convolution_fraction_bits = 0;
  bool reduced_float16_reduction = false;
  bool reduced_bfloat16_reduction = false;
  bool flush_to_zero = false;

  bool operator==(const Numerics&) const = default;
  void WriteTo(opjudge_v1_Numerics* message) const;
};

// For a call that this thread makes now.
Numerics CurrentNumerics(c10::DeviceType device);

// A PrivateUse1 backend keeps its HF32 switches outside ATen. `read` looks at them and calls
// `DeclareHf32`. Forward calls on such a device refresh them; backward calls use the last answer.
void SetBackendReader(void (*read)());
void RefreshBackendNumerics();
void DeclareHf32(bool in_products, bool in_convolutions);

}  // namespace opjudge
