// The matrix product that every kernel is built on. It takes its rows by address, a chunk at a
// time, so gathers cost nothing and what follows a product finds its result in the cache.
#pragma once

namespace cpu {
namespace {

constexpr int kChunk = 8 * kTileRows;
constexpr int kMaxParts = 3;

// A left side of `count` rows, each made of `parts` pieces of `depth` values. With several parts
// the depth is a multiple of kLanes.
struct Rows {
  int count, depth, parts;
  const T* at[kMaxParts][kChunk];

  Rows(int count, int depth, int parts = 1) : count(count), depth(depth), parts(parts) {}

  Rows(Matrix<T> matrix, int count, int depth) : Rows(count, depth) {
    for (int i = 0; i < count; ++i) at[0][i] = matrix[i];
  }
};

// kTileRows rows from `row` on, by C vectors, summed in registers. A row's words are `Step` apart.
template <int C, int Step>
CPU_INLINE void tile(const Rows& left, int row, const Word* right, Matrix<float> start,
                     Matrix<float> out, Prefetches& queue) {
  Vec sums[kTileRows][C];
#pragma GCC unroll 8
  for (int i = 0; i < kTileRows; ++i) {
#pragma GCC unroll 8
    for (int c = 0; c < C; ++c) sums[i][c] = start ? load(start[i] + c * kLanes) : Vec{};
  }
  const T* rows[kTileRows] = {};
  const auto add = [&](auto word_of) __attribute__((always_inline)) {
    Vec columns[C];
#pragma GCC unroll 8
    for (int c = 0; c < C; ++c) columns[c] = load((const float*)right + c * kLanes);
#pragma GCC unroll 8
    for (int i = 0; i < kTileRows; ++i) {
      const Vec value = broadcast(word_of(rows[i]));
#pragma GCC unroll 8
      for (int c = 0; c < C; ++c) sums[i][c] = add_product(sums[i][c], value, columns[c]);
    }
    right += kPanel;
  };
  const int64_t whole = left.depth / kPerWord;
  for (int part = 0; part < left.parts; ++part) {
#pragma GCC unroll 8
    for (int i = 0; i < kTileRows; ++i) rows[i] = left.at[part][std::min(row + i, left.count - 1)];
    int64_t k = 0, fetching = whole;
    const auto word_k = [&k](const T* from) { return ((const Word*)from)[k * Step]; };
    for (const uintptr_t* line = queue.take(fetching); k < fetching; ++k) {
      __builtin_prefetch((const void*)line[k], 0, 2);
      add(word_k);
    }
    for (; k < whole; ++k) add(word_k);
  }
  if constexpr (kPerWord > 1) {
    if (left.depth % 2) add([whole](const T* from) { return from[2 * whole]; });
  }
#pragma GCC unroll 8
  for (int i = 0; i < kTileRows; ++i) {
#pragma GCC unroll 8
    for (int c = 0; c < C; ++c) store(out[i] + c * kLanes, sums[i][c]);
  }
}

template <int Step, int C = kTileVectors>
__attribute__((noinline)) void panel(int vectors, const Rows& left, const Word* right, Matrix<float> start,
           Matrix<float> out) {
  if constexpr (C > 1) {
    if (vectors < C) return panel<Step, C - 1>(vectors, left, right, start, out);
  }
  Prefetches& queue = prefetches();
  for (int row = 0; row < left.count; row += kTileRows) {
    tile<C, Step>(left, row, right, start.from(row), out.from(row), queue);
  }
}

// out = start + left @ right, in whole tiles. `start` may be null, `out`, or one repeated row.
template <int Step = 1>
void product(const Rows& left, const Panels& right, Matrix<float> start, Matrix<float> out) {
  for (int j = 0; j < right.columns; j += kPanel) {
    panel<Step>(padded(right.columns - j) / kLanes, left, right.at(0, j),
                {start ? start.data + j : nullptr, start.stride}, {out.data + j, out.stride});
  }
}

// Calls `visit(row, column)` at the start of each vector.
template <class Visit>
CPU_INLINE void each_vector(int rows, int columns, Visit visit) {
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; j += kLanes) visit(i, j);
  }
}

// Weights, with their bias if there is one, which the threads share.
struct Layer {
  Panels weight;
  Scratch<float> bias;

  Layer(Panels packed, const float* values = nullptr)
      : weight(std::move(packed)), bias(1, weight.columns) {
    if (values) std::copy_n(values, weight.columns, bias.data);
  }

  // Calls `finish(row, column, vector)` on the result, which passes through `sums` [kChunk, O].
  template <class Finish>
  CPU_INLINE void apply(const Rows& rows, Matrix<float> sums, Finish finish) const {
    product(rows, weight, {bias.data, 0}, sums);
    each_vector(rows.count, weight.columns, [=](int i, int j) { finish(i, j, load(sums[i] + j)); });
  }
};

// One thread's sum of inputs^T @ gradients. An input of ones yields the bias's gradient too.
class LayerGradient {
 public:
  LayerGradient(int inputs, int outputs)
      : inputs_(inputs),
        left_(kDepth, inputs + 1),
        right_(kDepth, outputs),
        sums_(inputs + kTileRows, outputs) {}

  void add(const Rows& x, const Rows& grad) {
    for (int i = 0; i < x.count; i += kPerWord) {
      const auto next = [&](const T* const* at) { return i + 1 < x.count ? at[i + 1] : nullptr; };
      for (int part = 0; part < x.parts; ++part) {
        left_.set_rows(held_, part * x.depth, x.at[part][i], next(x.at[part]), x.depth);
      }
      *left_.at(held_, inputs_) = kOnes;
      right_.set_rows(held_, 0, grad.at[0][i], next(grad.at[0]), grad.depth);
      if (++held_ == kDepth) flush();
    }
  }

  // Sums the team's into `out` [inputs + 1, outputs], whose last row is the bias's.
  void finish(Team team, Matrix<float> out) {
    flush();
    const int outputs = right_.columns;
    team.in_turn([&] {
      each_vector(inputs_ + 1, outputs, [&](int i, int j) {
        const Vec others = team.index ? load(out[i] + j, outputs - j) : Vec{};
        store(out[i] + j, others + load(sums_[i] + j), outputs - j);
      });
    });
  }

 private:
  static constexpr int kDepth = kChunk;

  void flush() {
    for (int first = 0; first <= inputs_; first += kChunk) {
      Rows rows(std::min(kChunk, inputs_ + 1 - first), held_ * kPerWord);
      for (int i = 0; i < rows.count; ++i) rows.at[0][i] = (const T*)left_.at(0, first + i);
      product<kPanel>(rows, right_, sums_.from(first), sums_.from(first));
    }
    held_ = 0;
  }

  const int inputs_;
  Panels left_, right_;
  Scratch<float> sums_;
  int held_ = 0;
};

}  // namespace
}  // namespace cpu
