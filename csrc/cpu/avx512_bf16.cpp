// Bfloat16 operands, multiplied in pairs and summed as floats.
#if defined(__x86_64__)
#include "table.h"

#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,avx512bf16,fma"))), apply_to = function)
#else
#pragma GCC target("avx512f,avx512bw,avx512dq,avx512vl,avx512bf16,fma")
#endif
#define CPU_AVX512
#define CPU_BF16
constexpr int kLanes = 16, kTileRows = 6, kTileVectors = 4;
#include "kernels.h"
#if defined(__clang__)
#pragma clang attribute pop
#endif

const cpu::Kernels cpu::kAvx512Bf16 = CPU_KERNELS("avx512_bf16");
#endif
