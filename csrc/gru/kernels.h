// The scan, written once in the compiler's vector types. Each instruction set's file defines
// kLanes, kMaxRows and kBackwardVectors to fill its registers, then includes this one.
#pragma once

namespace gru {
namespace {

#define GRU_INLINE inline __attribute__((always_inline))

typedef float Vec __attribute__((vector_size(4 * kLanes), aligned(4), may_alias));
typedef uint32_t Bits __attribute__((vector_size(4 * kLanes)));
typedef uint16_t Halves __attribute__((vector_size(2 * kLanes), aligned(2), may_alias));

GRU_INLINE Vec load(const float* from) { return *(const Vec*)from; }
GRU_INLINE void store(float* to, Vec x) { *(Vec*)to = x; }

GRU_INLINE Vec load(const uint16_t* from) {
  return (Vec)(__builtin_convertvector(*(const Halves*)from, Bits) << 16);
}

GRU_INLINE void store(uint16_t* to, Vec x) {
  // To nearest. A NaN with a full mantissa would carry into the sign, so it is left alone.
  Bits rounded = (Bits)x + ((Bits)(x == x) & 0x8000);
  *(Halves*)to = __builtin_convertvector(rounded >> 16, Halves);
}

GRU_INLINE Vec sigmoid(Vec x) {
  // exp(-x) = 2^k * 2^f with |f| <= 1/2. These comparisons keep a NaN.
  const Vec limit = Vec{} + 100.0f;
  Vec power = x * -1.44269504f;
  power = power > limit ? limit : power;
  power = power < -limit ? -limit : power;
  const float shift = 12582912.0f + 127.0f;  // leaves k's biased exponent in the low bits
  Vec shifted = power + shift;
  Vec f = (power - (shifted - shift)) * 0.693147181f;
  Vec series = f * (1.0f / 720) + 1.0f / 120;
  series = ((((series * f + 1.0f / 24) * f + 1.0f / 6) * f + 0.5f) * f + 1.0f) * f + 1.0f;
  return 1.0f / (1.0f + series * (Vec)((Bits)shifted << 23));
}

// sums[R][C] += left[R, depth] @ right[depth, C vectors], all in registers.
template <int R, int C>
GRU_INLINE void multiply(Vec (&sums)[R][C], const float* left, int depth, const float* right,
                         int right_stride) {
  for (int k = 0; k < depth; ++k, right += right_stride) {
    Vec column[C];
#pragma GCC unroll 8
    for (int c = 0; c < C; ++c) column[c] = load(right + c * kLanes);
#pragma GCC unroll 8
    for (int i = 0; i < R; ++i) {
#pragma GCC unroll 8
      for (int c = 0; c < C; ++c) sums[i][c] += left[i * depth + k] * column[c];
    }
  }
}

template <typename T, int R>
void forward_block(const Scan scan, Block block, float* scratch) {
  const int H = scan.width;
  __builtin_memset(scratch, 0, sizeof(float) * R * H);
  const float* state = scratch;
  for (int t = 0; t < block.steps; ++t) {
    const int64_t first = block.first_row + int64_t{t} * scan.agents;
    for (int j = 0; j < H; j += kLanes) {
      Vec sums[R][3];
      for (int i = 0; i < R; ++i)
        for (int g = 0; g < 3; ++g) sums[i][g] = load(scan.bias + g * H + j);
      multiply(sums, state, H, scan.weight + 3 * H * j, 3 * kLanes);
#pragma GCC unroll 8
      for (int i = 0; i < R; ++i) {
        const int64_t row = first + i;
        const T* gates = (const T*)scan.gates + row * 3 * H + j;
        const Vec r = sigmoid(load(gates) + sums[i][0]);
        const Vec z = sigmoid(load(gates + H) + sums[i][1]);
        const Vec n = 2.0f * sigmoid(2.0f * (load(gates + 2 * H) + r * sums[i][2])) - 1.0f;
        const Vec h = load(state + i * H + j);
        store(scan.hidden + row * H + j, n + z * (h - n));
        if (!scan.saved) continue;
        T* saved = (T*)scan.saved + row * 4 * H + j;
        store(saved, r);
        store(saved + H, z);
        store(saved + 2 * H, n);
        store(saved + 3 * H, sums[i][2]);
        store((T*)scan.previous + row * H + j, h);
      }
    }
    state = scan.hidden + first * H;
  }
}

// carry[R, C vectors] += d_gates[R, 3H] @ weight[3H, C vectors]
template <int R, int C>
GRU_INLINE void carry_back(float* carry, const float* d_gates, const float* weight, int H) {
  Vec sums[R][C];
  for (int i = 0; i < R; ++i)
    for (int c = 0; c < C; ++c) sums[i][c] = load(carry + i * H + c * kLanes);
  multiply(sums, d_gates, 3 * H, weight, H);
  for (int i = 0; i < R; ++i)
    for (int c = 0; c < C; ++c) store(carry + i * H + c * kLanes, sums[i][c]);
}

template <typename T, int R>
void backward_block(const Scan scan, Block block, float* scratch) {
  const int H = scan.width;
  float* carry = scratch;            // [R, H] the gradient that later steps send to this state
  float* d_gates = scratch + R * H;  // [R, 3H]
  __builtin_memset(carry, 0, sizeof(float) * R * H);
  for (int t = block.steps - 1; t >= 0; --t) {
    for (int i = 0; i < R; ++i) {
      const int64_t row = block.first_row + int64_t{t} * scan.agents + i;
      for (int j = 0; j < H; j += kLanes) {
        const T* saved = (const T*)scan.saved + row * 4 * H + j;
        const Vec r = load(saved), z = load(saved + H), n = load(saved + 2 * H);
        const Vec dh = load(scan.hidden + row * H + j) + load(carry + i * H + j);
        const Vec dn = dh * (1.0f - z) * (1.0f - n * n);
        const Vec dz = dh * (load((const T*)scan.previous + row * H + j) - n) * z * (1.0f - z);
        const Vec dr = dn * load(saved + 3 * H) * r * (1.0f - r);
        const Vec from_input[3] = {dr, dz, dn}, from_state[3] = {dr, dz, dn * r};
        for (int g = 0; g < 3; ++g) {
          store((T*)scan.gates + (row * 3 + g) * H + j, from_input[g]);
          store((T*)scan.state_gates + (row * 3 + g) * H + j, from_state[g]);
          store(d_gates + (i * 3 + g) * H + j, from_state[g]);
        }
        store(carry + i * H + j, dh * z);
      }
    }
    int j = 0;
    for (; j + kBackwardVectors * kLanes <= H; j += kBackwardVectors * kLanes)
      carry_back<R, kBackwardVectors>(carry + j, d_gates, scan.weight + j, H);
    for (; j < H; j += kLanes) carry_back<R, 1>(carry + j, d_gates, scan.weight + j, H);
  }
}

template <bool Backward, int R = kMaxRows>
void run_block(const Scan& scan, Block block, float* scratch) {
  if constexpr (R > 1) {
    if (block.rows < R) return run_block<Backward, R - 1>(scan, block, scratch);
  }
  if constexpr (Backward) {
    (scan.bf16 ? backward_block<uint16_t, R> : backward_block<float, R>)(scan, block, scratch);
  } else {
    (scan.bf16 ? forward_block<uint16_t, R> : forward_block<float, R>)(scan, block, scratch);
  }
}

}  // namespace
}  // namespace gru

#define GRU_KERNELS(name) {name, kLanes, kMaxRows, run_block<false>, run_block<true>}
