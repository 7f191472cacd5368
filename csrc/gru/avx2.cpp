#if defined(__x86_64__)
#include "scan.h"

#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#else
#pragma GCC target("avx2,fma")
#endif
constexpr int kLanes = 8, kMaxRows = 4, kBackwardVectors = 2;
#include "kernels.h"
#if defined(__clang__)
#pragma clang attribute pop
#endif

const gru::Kernels gru::kAvx2 = GRU_KERNELS("avx2");
#endif
