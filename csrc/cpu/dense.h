// A layer with its bias and ReLU.
#pragma once

namespace cpu {
namespace {

// out [..., O] = x [..., I] @ weight [I, O] + bias [O]
void dense(In x, In weight, In bias, bool with_relu, Out out, int threads) {
  const int inputs = weight.size[0], outputs = weight.size[1];
  const Layer layer(pack(weight, 0), (const float*)bias.data);
  parallel(threads, x.rows * inputs * padded(outputs), [&](Team team) {
    const Scratch<float> sums(kChunk, outputs);
    team.share(x.rows, kChunk, [&](int64_t first, int count) {
      const Matrix<T> to = rows_of(out).from(first);
      expect_next(count, inputs, rows_of(x).from(first));
      expect_next(count, outputs, to);
      layer.apply({rows_of(x).from(first), count, inputs}, sums, [=](int i, int j, Vec y) {
        store(to[i] + j, with_relu ? relu(y) : y, outputs - j);
      });
    });
  });
}

// `out` is None without a ReLU, and `d_x` if it is not wanted. `d_layer` is [I + 1, O].
void dense_backward(In x, In weight, In out, In grad, Out d_x, Out d_layer, int threads) {
  const int inputs = weight.size[0], outputs = weight.size[1];
  const Layer back(d_x.data ? pack(weight, 1) : Panels(0, 0));
  parallel(threads, 2 * x.rows * inputs * padded(outputs), [&](Team team) {
    const Scratch<float> sums(kChunk, back.weight.columns);
    const Scratch<T> passed(kChunk, outputs);
    LayerGradient gradient(inputs, outputs);
    team.share(x.rows, kChunk, [&](int64_t first, int count) {
      const Matrix<T> given = rows_of(grad).from(first), y = rows_of(out).from(first);
      // The weights' gradient is multiplied only every other chunk.
      expect_next(count, outputs, given.from(count), y.from(count));
      expect_next(count, inputs, rows_of(x).from(first + count), rows_of(d_x).from(first));
      each_vector(y ? count : 0, outputs, [=, passed = passed.view()](int i, int j) {
        const int left = outputs - j;
        store(passed[i] + j, relu_gradient(load(given[i] + j, left), load(y[i] + j, left)));
      });
      const Rows rows(y ? passed.view() : given, count, outputs);
      gradient.add({rows_of(x).from(first), count, inputs}, rows);
      if (const Matrix<T> to = rows_of(d_x).from(first)) {
        back.apply(rows, sums, [=](int i, int j, Vec d) { store(to[i] + j, d, inputs - j); });
      }
    });
    gradient.finish(team, rows_of<float>(d_layer));
  });
}

}  // namespace
}  // namespace cpu
