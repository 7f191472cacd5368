// 128-bit vectors: SSE2 on any x86-64, NEON on Arm.
#include "scan.h"

constexpr int kLanes = 4, kMaxRows = 4, kBackwardVectors = 2;
#include "kernels.h"

const gru::Kernels gru::kPortable = GRU_KERNELS("portable");
