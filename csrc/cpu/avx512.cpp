// Float operands in 512-bit vectors.
#if defined(__x86_64__)
#include "table.h"

#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,fma"))), apply_to = function)
#else
#pragma GCC target("avx512f,avx512bw,avx512dq,avx512vl,fma")
#endif
#define CPU_AVX512
constexpr int kLanes = 16, kTileRows = 6, kTileVectors = 4;
#include "kernels.h"
#if defined(__clang__)
#pragma clang attribute pop
#endif

const cpu::Kernels cpu::kAvx512 = CPU_KERNELS("avx512");
#endif
