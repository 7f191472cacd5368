// One step of one sequence of a GRU of width H, around its product with the recurrent weights.
// `input(j)` is the input's share of r, z and n from column j on, and `sums` [3H] the state's.
// `keep` is null or [5H], for r, z, n, the state's share of n, and the state before.
#pragma once

namespace cpu {
namespace {

// A pass of its own, since a shorter chain of operations overlaps better with the next.
template <class Input>
CPU_INLINE void open_gates(int H, Input input, float* sums) {
  for (int j = 0; j < 2 * H; j += kLanes) store(sums + j, sigmoid(input(j) + load(sums + j)));
}

// Advances `state` and its copy `operand`, and calls `emit(column, vector)` on it.
template <class Input, class Emit>
CPU_INLINE void advance_cell(int H, Input input, const float* sums, float* state, T* operand,
                             T* keep, Emit emit) {
  for (int j = 0; j < H; j += kLanes) {
    const Vec r = load(sums + j), z = load(sums + H + j), share = load(sums + 2 * H + j);
    const Vec n = 2.0f * sigmoid(input(2 * H + j) + r * share, 2) - 1.0f;
    const Vec before = load(state + j), h = n + z * (before - n);
    store(state + j, h);
    store(operand + j, h);
    emit(j, h);
    if (!keep) continue;
    const Vec parts[] = {r, z, n, share, before};
#pragma GCC unroll 5
    for (int part = 0; part < 5; ++part) store(keep + part * H + j, parts[part]);
  }
}

// Going back through `group`, longest first, `begun` sequences are under way. Adds those whose last
// step is `t`, with nothing to `carry`, and returns how many there then are.
template <class Member>
CPU_INLINE int begin_at(int t, const Member* group, int count, int begun, int H,
                        Matrix<float> carry) {
  for (; begun < count && group[begun].steps > t; ++begun) std::fill_n(carry[begun], H, 0.0f);
  return begun;
}

// From the output's gradient `given(j)` and the later steps' `carry`, calls `emit(column, vector)`
// on the input's share's gradient and fills `d_sums`. `carry` then lacks only their product's.
template <class Given, class Emit>
CPU_INLINE void reverse_cell(int H, const T* keep, Given given, float* carry, T* d_sums, Emit emit) {
  for (int j = 0; j < H; j += kLanes) {
    const Vec r = load(keep + j), z = load(keep + H + j), n = load(keep + 2 * H + j);
    const Vec dh = given(j) + load(carry + j);
    const Vec dn = dh * (1.0f - z) * (1.0f - n * n);
    const Vec dz = dh * (load(keep + 4 * H + j) - n) * z * (1.0f - z);
    const Vec dr = dn * load(keep + 3 * H + j) * r * (1.0f - r);
    const Vec from_input[] = {dr, dz, dn}, from_state[] = {dr, dz, dn * r};
#pragma GCC unroll 3
    for (int g = 0; g < 3; ++g) {
      emit(g * H + j, from_input[g]);
      store(d_sums + g * H + j, from_state[g]);
    }
    store(carry + j, dh * z);
  }
}

}  // namespace
}  // namespace cpu
