// A GRU's time loop over packed episodes: what the kernels of each instruction set share.
#pragma once

#include <cstdint>

namespace gru {

constexpr int kWidthMultiple = 16;

// Arrays hold one row per (step, agent). `void` arrays are bfloat16 if `bf16`, else float.
struct Scan {
  int agents, width;
  bool bf16;
  const float* weight;  // [3H, H]; for `forward`, in the order that `Kernels::lanes` describes
  const float* bias;    // [3H]
  void* gates;          // [R, 3H] the input's share of r, z, n; `backward` writes its gradient
  float* hidden;        // [R, H] the states; `backward` reads their gradient here instead
  void* saved;          // [R, 4H] r, z, n and the state's share of n; null if no backward follows
  void* previous;       // [R, H] the state that each row started from; null with `saved`
  void* state_gates;    // [R, 3H] gradient of the state's share of r, z, n
};

// Up to `Kernels::max_rows` agents of one episode. Blocks share no row.
struct Block {
  int64_t first_row;
  int steps, rows;
};

struct Kernels {
  const char* name;
  int lanes;  // `forward` wants the weight as [H / lanes, H (input), 3 (gate), lanes]
  int max_rows;
  // `scratch` has room for max_rows * 4H floats.
  void (*forward)(const Scan&, Block, float* scratch);
  void (*backward)(const Scan&, Block, float* scratch);
};

extern const Kernels kPortable;
#if defined(__x86_64__)
extern const Kernels kAvx2, kAvx512;
#endif

}  // namespace gru
