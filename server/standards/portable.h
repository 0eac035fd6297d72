// Headers that include this one are compiled for the CPU and for CUDA, so they may include only
// each other and the standard library.
#pragma once

#ifdef __CUDACC__
#define OPJUDGE_PORTABLE __host__ __device__ inline
#else
#define OPJUDGE_PORTABLE inline
#endif
