// The graph convolution. A few teams at a time go through all its layers, and stay in the cache.
#pragma once

namespace cpu {
namespace {

// Calls `visit(first, count)` on `rows` rows, a chunk at a time.
template <class Visit>
CPU_INLINE void each_chunk(int rows, Visit visit) {
  for (int first = 0; first < rows; first += kChunk) visit(first, std::min(kChunk, rows - first));
}

// One thread's means to sum each team's rows by its adjacency.
class Aggregation {
 public:
  Aggregation(int agents, int width)
      : agents_(agents), team_(word_count(agents), width), sums_(kChunk, width) {}

  // out = adjacency [rows, N] @ x [rows, C], team by team, plus `extra` if given.
  void apply(Matrix<T> adjacency, Matrix<T> x, int rows, Matrix<T> out, Matrix<T> extra = {}) {
    for (int start = 0; start < rows; start += agents_) {
      team_.set(x.from(start), agents_);
      each_chunk(agents_, [&](int first, int count) {
        const Matrix<T> to = out.from(start + first), more = extra.from(start + first);
        product({adjacency.from(start + first), count, agents_}, team_, {}, sums_);
        each_vector(count, team_.columns, [=, sums = sums_.view()](int i, int j) {
          store(to[i] + j, more ? load(sums[i] + j) + load(more[i] + j) : load(sums[i] + j));
        });
      });
    }
  }

 private:
  const int agents_;
  Panels team_;
  const Scratch<float> sums_;
};

std::vector<Layer> graph_layers(In weight, bool transposed) {
  std::vector<Layer> layers;
  const int width = weight.size[1];
  for (int l = 0; l < weight.size[0]; ++l) {
    layers.emplace_back(pack(layer_of<float>(weight, l), width, width, transposed));
  }
  return layers;
}

Matrix<T> last_columns(In tensor, int count) {
  return {(T*)tensor.data + tensor.size[2] - count, tensor.stride[1]};
}

int teams_per_block(int agents) { return std::max(2 * kChunk / agents, 1); }

// `x` [S, N, C], `adjacency` [S, N, N] and `weight` [J, C, C]. `saved` is None or
// [2J - 1, S * N, C], for each layer's sums and, but for the last, its output.
// An `out` of twice the width gets `x` in its first half.
void graph(In x, In adjacency, In weight, Out saved, Out out, int threads) {
  const int agents = x.size[1], width = x.size[2], depth = weight.size[0];
  const int block = teams_per_block(agents);
  const auto layers = graph_layers(weight, false);
  const bool joins = out.size[2] > width;
  const Matrix<T> result = last_columns(out, width);
  parallel(threads, x.size[0] * agents * depth * width * (width + agents), [&](Team team) {
    Aggregation aggregation(agents, width);
    const Scratch<float> sums(kChunk, width);
    const Scratch<T> summed(block * agents, width);
    team.share(x.size[0], block, [&](int64_t step, int teams) {
      const int64_t start = step * agents;
      Matrix<T> h = rows_of(x).from(start);
      expect_next(teams * agents, width, h);
      expect_next(teams * agents, out.size[2], rows_of(out).from(start));
      each_vector(joins ? teams * agents : 0, width, [=, to = rows_of(out).from(start)](int i, int j) {
        std::memcpy(to[i] + j, h[i] + j, kLanes * sizeof(T));
      });
      for (int l = 0; l < saved.size[0]; ++l) {
        expect_next(teams * agents, width, layer_of(saved, l).from(start));
      }
      for (int l = 0; l < depth; ++l) {
        const Matrix<T> y = saved.data ? layer_of(saved, 2 * l).from(start) : summed.view();
        aggregation.apply(rows_of(adjacency).from(start), h, teams * agents, y);
        h = (saved.data && l + 1 < depth ? layer_of(saved, 2 * l + 1) : result).from(start);
        each_chunk(teams * agents, [&](int first, int count) {
          layers[l].apply({y.from(first), count, width}, sums,
                          [=](int i, int j, Vec z) { store(h[first + i] + j, relu(z)); });
        });
      }
    });
  });
}

// `d_weight` is [J, C + 1, C], of which each layer's last row means nothing.
void graph_backward(In x, In adjacency, In weight, In saved, In out, In grad, Out d_x,
                    Out d_adjacency, Out d_weight, int threads) {
  const int agents = x.size[1], width = x.size[2], depth = weight.size[0];
  const int block = teams_per_block(agents), most = block * agents;
  const auto back = graph_layers(weight, true);
  parallel(threads, 2 * x.size[0] * agents * depth * width * (width + agents), [&](Team team) {
    Aggregation aggregation(agents, width);
    Panels inputs(word_count(width), agents);
    const Scratch<float> sums(kChunk, width), d_edges(agents + kTileRows, agents);
    const Scratch<T> dz(kChunk, width), dy(depth * most, width), reverse(most, agents);
    std::vector<LayerGradient> gradients;
    for (int l = 0; l < depth; ++l) gradients.emplace_back(width, width);
    const auto input_of = [&](int l) {
      return l == 0 ? rows_of(x) : l == depth ? last_columns(out, width) : layer_of(saved, 2 * l - 1);
    };
    team.share(x.size[0], block, [&](int64_t step, int teams) {
      const int64_t start = step * agents;
      const int rows = teams * agents;
      const Matrix<T> edges = rows_of(adjacency).from(start);
      expect_next(rows, grad.size[2], rows_of(grad).from(start));
      expect_next(rows, width, input_of(depth).from(start),
                  rows_of(x).from(start), rows_of(d_x).from(start));
      for (int l = 0; l < saved.size[0]; ++l) expect_next(rows, width, layer_of(saved, l).from(start));
      for (int row = 0; row < rows; row += agents) {
        for (int i = 0; i < agents; ++i) {
          for (int j = 0; j < agents; ++j) reverse[row + j][i] = edges[row + i][j];
        }
      }
      Matrix<T> dh = last_columns(grad, width).from(start);
      for (int l = depth - 1; l >= 0; --l) {
        each_chunk(rows, [&](int first, int count) {
          const Matrix<T> given = dh.from(first), h = input_of(l + 1).from(start + first);
          each_vector(count, width, [=, dz = dz.view()](int i, int j) {
            store(dz[i] + j, relu_gradient(load(given[i] + j), load(h[i] + j)));
          });
          const Rows passed(dz, count, width);
          const Matrix<T> to = dy.from(l * most + first);
          gradients[l].add({layer_of(saved, 2 * l).from(start + first), count, width}, passed);
          back[l].apply(passed, sums, [=](int i, int j, Vec d) { store(to[i] + j, d); });
        });
        dh = rows_of(d_x).from(start);
        const bool joins = l == 0 && out.size[2] > width;
        aggregation.apply(reverse, dy.from(l * most), rows, dh,
                          joins ? rows_of(grad).from(start) : Matrix<T>{});
      }
      for (int row = 0; row < rows; row += agents) {
        for (int l = 0; l < depth; ++l) {
          inputs.set_transposed(input_of(l).from(start + row), width);
          each_chunk(agents, [&](int first, int count) {
            product({dy.from(l * most + row + first), count, width}, inputs,
                    l ? d_edges.from(first) : Matrix<float>{}, d_edges.from(first));
          });
        }
        const Matrix<T> to = rows_of(d_adjacency).from(start + row);
        each_vector(agents, agents,
                    [&](int i, int j) { store(to[i] + j, load(d_edges[i] + j), agents - j); });
      }
    });
    for (int l = 0; l < depth; ++l) gradients[l].finish(team, layer_of<float>(d_weight, l));
  });
}

}  // namespace
}  // namespace cpu
