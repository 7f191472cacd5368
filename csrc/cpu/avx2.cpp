// Float operands in 256-bit vectors.
#if defined(__x86_64__)
#include "table.h"

#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#else
#pragma GCC target("avx2,fma")
#endif
constexpr int kLanes = 8, kTileRows = 6, kTileVectors = 2;
#include "kernels.h"
#if defined(__clang__)
#pragma clang attribute pop
#endif

const cpu::Kernels cpu::kAvx2 = CPU_KERNELS("avx2");
#endif
