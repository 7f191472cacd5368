// Views of tensors as rows, scratch memory, and the layout that a product's right side needs.
#pragma once

namespace cpu {
namespace {

template <class X>
struct Matrix {
  X* data;
  int64_t stride;

  X* operator[](int64_t row) const { return data + row * stride; }
  Matrix from(int64_t row) const { return {data ? (*this)[row] : nullptr, stride}; }
  explicit operator bool() const { return data; }
};

// Dimension `dim` counts the rows. Any before it must continue its stride.
template <class X = T>
Matrix<X> rows_of(In tensor, int dim) {
  return {(X*)tensor.data, tensor.stride[dim]};
}

template <class X = T>
Matrix<X> rows_of(In tensor) {
  return rows_of<X>(tensor, std::max(tensor.dims - 2, 0));
}

// Entry `index` of a stack [layers, rows, columns].
template <class X = T>
Matrix<X> layer_of(In stack, int index) {
  return {(X*)stack.data + index * stack.stride[0], stack.stride[1]};
}

// Zeros whose rows start on whole vectors, since a load across two cache lines costs double.
template <class X>
class Scratch : public Matrix<X> {
  struct alignas(64) Line {
    char bytes[64];
  };
  std::unique_ptr<Line[]> lines_;

 public:
  Scratch(int64_t rows, int columns)
      : Matrix<X>{nullptr, padded(columns)},
        lines_(new Line[rows * padded(columns) * sizeof(X) / 64 + 1]()) {
    this->data = (X*)lines_.get();
  }

  Matrix<X> view() const { return *this; }
};

constexpr int kPanel = kTileVectors * kLanes;

// A matrix [depth, columns] of T, as panels of kPanel columns that each lie in one piece. A row
// of words holds kPerWord of its rows. Depths and places along the depth count words.
class Panels {
 public:
  Panels(int depth, int columns)
      : columns(columns), depth_(depth), words_(depth * ((columns + kPanel - 1) / kPanel), kPanel) {}

  Word* at(unsigned k, unsigned column) const {
    return (Word*)words_[column / kPanel * depth_ + k] + column % kPanel;
  }

  // Rows `a` and `b` of `count` values go to word row `k`, from a whole vector's `offset` on.
  template <class X>
  CPU_INLINE void set_rows(int k, unsigned offset, const X* a, const X* b, int count) {
    float* to = (float*)at(k, offset);
    const int64_t next_panel = (depth_ - 1) * kPanel;
    int j = 0;
    for (; j + kLanes <= count; j += kLanes) {
      store(to, words(a + j, b ? b + j : b, kLanes));
      to += kLanes + ((offset + j + kLanes) % kPanel ? 0 : next_panel);
    }
    if (j < count) store(to, words(a + j, b ? b + j : b, count - j));
  }

  // Takes `source` [depth, columns].
  template <class X>
  void set(Matrix<X> source, int depth) {
    for (int k = 0; k < depth; k += kPerWord) {
      set_rows<X>(k / kPerWord, 0, source[k], k + 1 < depth ? source[k + 1] : nullptr, columns);
    }
  }

  // Takes the transpose of `source` [columns, depth], from word row `start` on.
  template <class X>
  void set_transposed(Matrix<X> source, int depth, int start = 0) {
    constexpr int kWords = kLanes / kPerWord;
    for (int column = 0; column < columns; ++column) {
      Word* to = at(start, column);
      const auto copy = [&](int k, int count) {
        T values[kLanes];
        store(values, load(source[column] + k, count));
        for (int i = 0; i < word_count(count); ++i) to[i * kPanel] = ((const Word*)values)[i];
        to += kWords * kPanel;
      };
      int k = 0;
      for (; k + kLanes <= depth; k += kLanes) copy(k, kLanes);
      if (k < depth) copy(k, depth - k);
    }
  }

  const int columns;

 private:
  const int depth_;
  Scratch<uint32_t> words_;
};

// Float weights [inputs, outputs] whose rows are `stride` apart, or with `transposed` whose
// columns are.
Panels pack(Matrix<float> weight, int inputs, int outputs, bool transposed = false) {
  Panels panels(word_count(inputs), outputs);
  transposed ? panels.set_transposed(weight, inputs) : panels.set(weight, inputs);
  return panels;
}

// The same for a tensor with either stride 1, whose inputs lie along dimension `in`.
Panels pack(In weight, int in) {
  const int out = 1 - in;
  const bool transposed = weight.stride[out] != 1 && weight.size[out] > 1;
  return pack(rows_of<float>(weight, transposed ? out : in), weight.size[in], weight.size[out],
              transposed);
}

}  // namespace
}  // namespace cpu
