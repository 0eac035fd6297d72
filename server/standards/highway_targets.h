// Chooses the instruction sets to compile for. Include it before Highway.
#pragma once

// These add nothing that the kernels use, and each costs a compilation.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2)
