#if defined(__x86_64__)
#include "scan.h"

#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,fma"))), apply_to = function)
#else
#pragma GCC target("avx512f,avx512bw,avx512dq,avx512vl,fma")
#endif
constexpr int kLanes = 16, kMaxRows = 6, kBackwardVectors = 4;
#include "kernels.h"
#if defined(__clang__)
#pragma clang attribute pop
#endif

const gru::Kernels gru::kAvx512 = GRU_KERNELS("avx512");
#endif
