// What a library of device kernels exports. Only plain data crosses this boundary.
#pragma once

#include <cstdint>

#include "server/standards/encoding.h"
#include "server/standards/sums.h"
#include "server/standards/tolerance.h"

namespace opjudge {

// Raise this with any change to a structure that the table's functions take.
inline constexpr int kKernelTableVersion = 1;

struct DeviceQueue {
  int device_index;
  void* stream;
};

struct MeasureJob {
  using Result = PartialMetrics;
  RawComparison comparison;
  BlockScales scales;
  Tolerance tolerance;
};

struct ExactJob {
  using Result = Occurrences;  // of the wrong values
  RawComparison comparison;
  bool flush_to_zero;
};

struct GatherJob {
  static constexpr int kCapacity = 256;
  RawValues values;
  int count;
  int64_t indices[kCapacity];
};

// The operands lie on the device, and the jobs and results on the host. A function returns null
// once its result is there, or else the text of an error.
struct KernelTable {
  int version;
  const char* (*measure)(const DeviceQueue* queue, const MeasureJob* job, PartialMetrics* result);
  const char* (*compare)(const DeviceQueue* queue, const ExactJob* job, Occurrences* result);
  const char* (*gather)(const DeviceQueue* queue, const GatherJob* job, double* results);
};

extern "C" __attribute__((visibility("default"))) const KernelTable* OpjudgeKernelTable();

}  // namespace opjudge
