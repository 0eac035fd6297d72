// How wrong a healthy kernel could be on one call: from its rule, its sizes and its device.
#pragma once

#include "server/replay/invocation.h"
#include "server/standards/tolerance.h"

namespace opjudge {

// Noise, in roundoffs of the working precision: that of a sum of 16,384 terms, and that of
// Winograd's and Fourier's transforms, which no device declares.
inline constexpr double kLongSumNoise = 66;
inline constexpr double kConvolutionNoise = 256;

// Float if that is well beyond the call's own precision, and otherwise double.
c10::ScalarType ReferenceType(const Invocation& call);

class Calibration {
 public:
  // `call` must outlive this object.
  explicit Calibration(const Invocation& call);

  Tolerance ToleranceFor(const Claim& claim) const;

  // For a reference that is no more precise than the device.
  void AllowForRoughReference() { rough_reference_ = true; }
  // For kernels that add in a narrow output. It costs a replay, so it waits until a call needs it.
  void AllowForAtomics();

  // Replays in double, on inputs that are moved by the noise. Each `run` moves them differently.
  Outcome ReplayJittered(int run) const;

  // The spread of an output before any jitter, and after one more run.
  at::Tensor InitialSpread(const at::Tensor& reference) const;
  static void WidenSpread(const at::Tensor& reference, const at::Tensor& jittered,
                          const at::Tensor& spread);

 private:
  double DeclaredNoise() const;

  const Invocation& call_;
  // The narrowest float among the inputs and outputs.
  const DtypeInfo* narrowest_;
  // Relative errors: of the arithmetic alone, and with the liberties that the kernel may take.
  double working_noise_;
  double noise_;
  bool rough_reference_ = false;
  bool narrow_atomics_ = false;
};

}  // namespace opjudge
