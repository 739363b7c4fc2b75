#pragma once

/// Marks a function that GPU kernels call too.
#if defined(__CUDACC__)
#define PRUNE_PORTABLE __host__ __device__
#else
#define PRUNE_PORTABLE
#endif

/// Marks a loop of a few turns, which is not worth unrolling on a GPU.
#if defined(__CUDA_ARCH__)
#define PRUNE_SHORT_LOOP _Pragma("unroll 1")
#else
#define PRUNE_SHORT_LOOP
#endif
