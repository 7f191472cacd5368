// The temporal convolution. A row is one agent at one step, and a tap is another row's address.
#pragma once

namespace cpu {
namespace {

struct TemporalLayer {
  Layer conv, res;

  // `out` = the first tap + relu(taps @ conv) @ res, and `hidden` = that ReLU's output.
  void apply(const Rows& taps, Matrix<float> sums, Matrix<T> hidden, Matrix<T> out) const {
    conv.apply(taps, sums, [=](int i, int j, Vec v) { store(hidden[i] + j, relu(v)); });
    res.apply({hidden, taps.count, taps.depth}, sums,
              [&](int i, int j, Vec u) { store(out[i] + j, load(taps.at[0][i] + j) + u); });
  }
};

// From contiguous weights [L, 3, C, C], [L, C], [L, C, C] and [L, C].
std::vector<TemporalLayer> temporal_layers(In conv, In conv_bias, In res, In res_bias) {
  const int width = res.size[1];
  std::vector<TemporalLayer> layers;
  for (int l = 0; l < res.size[0]; ++l) {
    layers.push_back({{pack({rows_of<float>(conv, 0)[l], width}, 3 * width, width),
                       rows_of<float>(conv_bias)[l]},
                      {pack({rows_of<float>(res, 0)[l], width}, width, width),
                       rows_of<float>(res_bias)[l]}});
  }
  return layers;
}

// Packed episodes [S, N, C], and each step's `position` [S] in its own.
struct Episodes {
  int64_t steps, rows;
  int agents, width;
  const int64_t* position;
  Scratch<T> zeros;

  Episodes(In x, In position)
      : steps(x.size[0]), rows(steps * x.size[1]), agents(x.size[1]), width(x.size[2]),
        position((const int64_t*)position.data), zeros(1, width) {}

  // The rows 0, 1 and 2 times `shift` steps later than those from `first` on, in their episodes.
  Rows taps(Matrix<T> u, int64_t first, int count, int64_t shift) const {
    Rows taps(count, width, 3);
    for (int tap = 0; tap < 3; ++tap) {
      const int64_t offset = tap * shift;
      for (int64_t step = first / agents, i = 0; i < count; ++step) {
        const int64_t other = step + offset;
        const bool inside = tap == 0 || (other >= 0 && other < steps &&
                                         position[std::max(step, other)] >= std::abs(offset));
        for (; i < count && first + i < (step + 1) * agents; ++i) {
          taps.at[tap][i] = inside ? u[first + i + offset * agents] : zeros.data;
        }
      }
    }
    return taps;
  }
};

// `saved` [2L - 1, S * N, C] gets each layer's hidden rows and, but for the last, its output.
// Where no backward pass follows it is [2, S * N, C], and only passes the outputs on.
void temporal(In x, In position, In conv, In conv_bias, In res, In res_bias, Ints dilations,
              Out saved, Out out, int threads) {
  const Episodes episodes(x, position);
  const int depth = dilations.size(), width = episodes.width;
  const bool keeps = saved.size[0] == 2 * depth - 1;
  const auto layers = temporal_layers(conv, conv_bias, res, res_bias);
  parallel(threads, episodes.rows * depth * 4 * width * width, [&](Team team) {
    const Scratch<float> sums(kChunk, width);
    const Scratch<T> hidden(kChunk, width);
    Matrix<T> u = rows_of(x);
    for (int l = 0; l < depth; ++l) {
      if (l > 0) team.wait();
      const Matrix<T> next =
          l + 1 == depth ? rows_of(out) : layer_of(saved, keeps ? 2 * l + 1 : l % 2);
      team.share(episodes.rows, kChunk, [&](int64_t first, int count) {
        const Matrix<T> v = keeps ? layer_of(saved, 2 * l).from(first) : Matrix<T>{};
        expect_next(count, width, u.from(first), v, next.from(first));
        layers[l].apply(episodes.taps(u, first, count, -dilations[l]), sums, v ? v : hidden.view(),
                        next.from(first));
      });
      u = next;
    }
  });
}

// `d_hidden` [S * N, C] is scratch. `d_conv` [L, 3C + 1, C] and `d_res` [L, C + 1, C] end in the
// biases' rows.
void temporal_backward(In x, In position, In conv, In res, Ints dilations, In saved, In grad,
                       Out d_hidden, Out d_x, Out d_conv, Out d_res, int threads) {
  const Episodes episodes(x, position);
  const int depth = dilations.size(), width = episodes.width;
  std::vector<TemporalLayer> back;
  for (int l = 0; l < depth; ++l) {
    Panels taps(word_count(3 * width), width);
    for (int tap = 0; tap < 3; ++tap) {
      const Matrix<float> weight{rows_of<float>(conv, 0)[l] + tap * width * width, width};
      taps.set_transposed(weight, width, word_count(tap * width));
    }
    back.push_back({std::move(taps), pack({rows_of<float>(res, 0)[l], width}, width, width, true)});
  }
  parallel(threads, episodes.rows * depth * 8 * width * width, [&](Team team) {
    const Scratch<float> sums(kChunk, width);
    const Matrix<T> dv = rows_of(d_hidden), next = rows_of(d_x);
    Matrix<T> du = rows_of(grad);
    for (int l = depth - 1; l >= 0; --l) {
      const Matrix<T> u = l ? layer_of(saved, 2 * l - 1) : rows_of(x), v = layer_of(saved, 2 * l);
      LayerGradient conv_gradient(3 * width, width), res_gradient(width, width);
      team.share(episodes.rows, kChunk, [&](int64_t first, int count) {
        const Rows rows(du.from(first), count, width);
        expect_next(count, width, du.from(first), v.from(first), dv.from(first), u.from(first));
        res_gradient.add({v.from(first), count, width}, rows);
        back[l].res.apply(rows, sums, [=](int i, int j, Vec d) {
          store(dv[first + i] + j, relu_gradient(d, load(v[first + i] + j)));
        });
        conv_gradient.add(episodes.taps(u, first, count, -dilations[l]),
                          {dv.from(first), count, width});
      });
      res_gradient.finish(team, layer_of<float>(d_res, l));
      team.wait();
      team.share(episodes.rows, kChunk, [&](int64_t first, int count) {
        const Matrix<T> furthest = dv.from(first + 2 * int64_t{dilations[l]} * episodes.agents);
        expect_next(count, width, furthest, du.from(first), next.from(first));
        back[l].conv.apply(episodes.taps(dv, first, count, dilations[l]), sums,
                           [=](int i, int j, Vec d) {
                             store(next[first + i] + j, load(du[first + i] + j) + d);
                           });
      });
      conv_gradient.finish(team, layer_of<float>(d_conv, l));
      if (l > 0) team.wait();
      du = next;
    }
  });
}

// `x` and `out` are [B, N, C]. `ring` and `count` are a TemporalCache's, and `slots` is [B].
void temporal_step(In x, In slots, Out ring, Out count, In conv, In conv_bias, In res, In res_bias,
                   Ints dilations, Out out, int threads) {
  const int agents = x.size[1], width = x.size[2], depth = dilations.size();
  const int64_t rows = x.size[0] * agents;
  for (int64_t i = 0; i < slots.size[0]; ++i) {
    if (*rows_of<uint64_t>(slots)[i] >= uint64_t(ring.size[0])) {
      throw std::out_of_range("a slot is outside the cache");
    }
  }
  const auto layers = temporal_layers(conv, conv_bias, res, res_bias);
  parallel(threads, rows * depth * 4 * width * width, [&](Team team) {
    const Scratch<float> sums(kChunk, width);
    const Scratch<T> hidden(kChunk, width), zeros(1, width);
    team.share(rows, kChunk, [&](int64_t first, int size) {
      Matrix<T> rings[kChunk], u = rows_of(x).from(first);
      uint64_t now[kChunk];
      for (int i = 0; i < size; ++i) {
        const int64_t slot = *rows_of<int64_t>(slots)[(first + i) / agents];
        const int64_t sequence = slot * agents + (first + i) % agents;
        rings[i] = {rows_of(ring, 1)[sequence], width};
        now[i] = ((int64_t*)count.data)[sequence]++;
      }
      for (int l = 0; l < depth; ++l) {
        const unsigned dilation = dilations[l], length = 2 * dilation + 1;
        Rows taps(size, width, 3);
        for (int i = 0; i < size; ++i) {
          const unsigned place = now[i] % length;
          std::copy_n(u[i], width, rings[i][place]);
          for (unsigned tap = 0, back = 0; tap < 3; ++tap, back += dilation) {
            const T* past = rings[i][place + (place < back ? length : 0) - back];
            taps.at[tap][i] = now[i] < back ? zeros.data : past;
          }
          rings[i] = rings[i].from(length);
        }
        u = rows_of(out).from(first);
        layers[l].apply(taps, sums, hidden, u);
      }
    });
  });
}

}  // namespace
}  // namespace cpu
