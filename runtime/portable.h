#pragma once

/// Marks a function that GPU kernels call too.
#if defined(__CUDACC__)
#define PRUNE_PORTABLE __host__ __device__
#else
#define PRUNE_PORTABLE
#endif
