// Float operands in 128-bit vectors: SSE2 on any x86-64, NEON on Arm.
#include "table.h"

#if defined(__aarch64__)
constexpr int kLanes = 4, kTileRows = 5, kTileVectors = 4;
#else
constexpr int kLanes = 4, kTileRows = 5, kTileVectors = 2;
#endif
#include "kernels.h"

const cpu::Kernels cpu::kPortable = CPU_KERNELS("portable");
