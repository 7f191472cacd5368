// Attention within teams, and over each agent's past. A lane holds one head of one team or agent.
// The weights exist for one block of queries at a time, and the backward pass recomputes them.
#pragma once

namespace cpu {
namespace {

// `count` consecutive problems, from `first` on, of those that a kernel numbers.
struct Problems {
  int64_t first;
  int count, keys;
  int64_t step;  // where their episode begins
};

// One thread's means to attend. Places with a count of zero stand for a missing tensor.
class Attention {
 public:
  Attention(int most_keys, int depth, float scale, bool causal, bool learns)
      : depth_(depth), scale_(scale), causal_(causal),
        q_(kBlock, depth), out_(kBlock, depth), k_(most_keys, depth), v_(most_keys, depth),
        d_k_(learns * most_keys, depth), d_v_(learns * most_keys, depth),
        weights_(kBlock, most_keys), d_weights_(kBlock, most_keys), extra_(kBlock, most_keys) {}

  void remember(const Places& k, const Places& v, int keys) {
    k_.read(k, 0, keys_ = keys, depth_);
    v_.read(v, 0, keys, depth_);
  }

  void forward(const Places& q, int queries, const Places& bias, const Places& gate,
               const Places& out) {
    for (int row = 0; row < queries; row += kBlock) {
      const int rows = std::min(kBlock, queries - row), keys = weigh(q, row, rows, bias);
      if (gate.count) {
        extra_.read(gate, row, rows, keys);
        each(rows, keys, [&](int i, int j) { weights_(i, j) *= extra_(i, j); });
      }
      multiply(weights_, v_, out_, rows, keys, depth_);
      out_.write(out, row, rows, depth_);
    }
  }

  void backward(const Places& q, const Places& bias, const Places& gate, const Places& grad,
                const Places (&d_qkv)[3], const Places& d_gate) {
    for (const Lanes& sums : {Lanes(d_k_), Lanes(d_v_)}) {
      std::memset(sums.data, 0, whole_blocks(keys_) * sums.down * sizeof(Vec));
    }
    for (int row = 0; row < keys_; row += kBlock) {
      const int rows = std::min(kBlock, keys_ - row), keys = weigh(q, row, rows, bias);
      out_.read(grad, row, rows, depth_);
      multiply(out_, v_.transposed(), d_weights_, rows, depth_, keys);
      if (gate.count) {
        extra_.read(gate, row, rows, keys);
        each(rows, keys, [&](int i, int j) {
          const Vec open = extra_(i, j);
          extra_(i, j) = d_weights_(i, j) * weights_(i, j);
          d_weights_(i, j) *= open;
        });
        extra_.write(d_gate, row, rows, keys);
        extra_.read(gate, row, rows, keys);
        each(rows, keys, [&](int i, int j) { extra_(i, j) *= weights_(i, j); });
      }
      const Lanes applied = gate.count ? extra_ : weights_;
      multiply<true>(applied.transposed(), out_, d_v_, keys, rows, depth_);
      for (int i = 0; i < rows; ++i) {
        const Vec* p = &weights_(i, 0);
        Vec *d = &d_weights_(i, 0), mean = {};
        for (int j = 0; j < keys; ++j) mean += p[j] * d[j];
        for (int j = 0; j < keys; ++j) d[j] = p[j] * (d[j] - mean) * scale_;
      }
      multiply<true>(d_weights_.transposed(), q_, d_k_, keys, rows, depth_);
      multiply(d_weights_, k_, out_, rows, keys, depth_);
      out_.write(d_qkv[0], row, rows, depth_);
    }
    d_k_.write(d_qkv[1], 0, keys_, depth_);
    d_v_.write(d_qkv[2], 0, keys_, depth_);
  }

 private:
  template <class Visit>
  CPU_INLINE static void each(int rows, int columns, Visit visit) {
    for (int i = 0; i < rows; ++i) {
      for (int j = 0; j < columns; ++j) visit(i, j);
    }
  }

  // Reads a block of queries and leaves their softmax in `weights_`. Returns the keys it covers.
  int weigh(const Places& q, int row, int rows, const Places& bias) {
    const int keys = causal_ ? row + rows : keys_;
    q_.read(q, row, rows, depth_);
    multiply(q_, k_.transposed(), weights_, rows, depth_, keys);
    if (bias.count) {
      extra_.read(bias, row, rows, keys);
      each(rows, keys, [&](int i, int j) { weights_(i, j) += extra_(i, j); });
    }
    const float to_power = scale_ * kLog2e;
    for (int i = 0; i < rows; ++i) {
      const int seen = causal_ ? row + i + 1 : keys;
      Vec *p = &weights_(i, 0), top = p[0], sum = {};
      for (int j = 1; j < seen; ++j) top = top < p[j] ? p[j] : top;
      for (int j = 0; j < seen; ++j) {
        const Vec power = (p[j] - top) * to_power;
        sum += p[j] = power < kNegligible ? Vec{} : two_to(power);
      }
      const Vec share = 1.0f / sum;
      for (int j = 0; j < seen; ++j) p[j] *= share;
      for (int j = seen; j < keys; ++j) p[j] = Vec{};
    }
    return keys;
  }

  // Below this power of two a weight is zero, which spares the products slow subnormal numbers.
  static constexpr float kNegligible = -60;

  const int depth_;
  const float scale_;
  const bool causal_;
  int keys_ = 0;
  const LaneScratch q_, out_, k_, v_, d_k_, d_v_, weights_, d_weights_, extra_;
};

// `count` problems from `first` on: each head of the teams or agents that lie `apart` in `tensor`.
Places heads_of(In tensor, int64_t start, int64_t apart, int64_t stride, int64_t first, int count,
                int heads, int depth) {
  Places places = {{}, stride, tensor.data ? count : 0};
  int64_t member = first / heads;
  for (int lane = 0, head = first % heads; lane < kLanes && tensor.data; ++lane) {
    places.first[lane] = (T*)tensor.data + start + member * apart + head * depth;
    if (lane + 1 < count && ++head == heads) head = 0, ++member;
  }
  return places;
}

// Calls `visit(attention, place, keys)` on each vector's worth of problems in `q` [S, N, C].
// `place(tensor, per_head)` finds their matrices in a tensor.
// Without `lengths` a step's agents attend to each other, and with them an agent's steps.
template <class Visit>
void each_attention(In q, Ints lengths, int heads, float scale, bool learns, int threads,
                    Visit visit) {
  const bool causal = !lengths.empty();
  const int agents = q.size[1], depth = q.size[2] / heads, rows = causal ? 0 : 1;
  std::vector<Problems> all;
  const auto add = [&](int64_t count, int keys, int64_t step) {
    for (int64_t first = 0; first < count; first += kLanes) {
      all.push_back({first, int(std::min<int64_t>(kLanes, count - first)), keys, step});
    }
  };
  if (!causal) add(q.size[0] * heads, agents, 0);
  int64_t step = 0;
  for (int steps : lengths) add(agents * heads, steps, std::exchange(step, step + steps));
  const int most = causal ? *std::max_element(lengths.begin(), lengths.end()) : agents;
  parallel(threads, q.rows * q.size[2] * (8 * most + 4 * kStreamCost), [&](Team team) {
    Attention attention(most, depth, scale, causal, learns);
    // Episodes differ in length, so the threads take runs in turn.
    for (size_t index = 0; index < all.size(); ++index) {
      if (int(index / 2 % team.size) != team.index) continue;
      const Problems& these = all[index];
      const auto place = [&](In tensor, bool per_head = true) {
        return heads_of(tensor, these.step * tensor.stride[0], tensor.stride[1 - rows],
                        tensor.stride[rows], these.first, these.count, heads, per_head * depth);
      };
      visit(attention, place, these.keys);
    }
  });
}

// `q`, `k`, `v` and `out` are [S, N, C]. Within teams, `bias` and `gate` may be [S, N, N]: the
// first is added to the products, and the second multiplies the weights of a single head.
void attention(In q, In k, In v, Ints lengths, int heads, float scale, In bias, In gate, Out out,
               int threads) {
  each_attention(q, lengths, heads, scale, false, threads, [&](Attention& a, auto place, int keys) {
    a.remember(place(k), place(v), keys);
    a.forward(place(q), keys, place(bias, false), place(gate, false), place(out));
  });
}

void attention_backward(In q, In k, In v, Ints lengths, int heads, float scale, In bias, In gate,
                        In grad, Out d_q, Out d_k, Out d_v, Out d_gate, int threads) {
  each_attention(q, lengths, heads, scale, true, threads, [&](Attention& a, auto place, int keys) {
    a.remember(place(k), place(v), keys);
    a.backward(place(q), place(bias, false), place(gate, false), place(grad),
               {place(d_q), place(d_k), place(d_v)}, place(d_gate, false));
  });
}

// Each of `q` [B, N, C] attends to the first `lengths` [B] steps of its slot in `k` and `v`,
// which are [slots, T, N, C].
void attention_step(In q, In k, In v, Ints slots, Ints lengths, int heads, float scale, Out out,
                    int threads) {
  const int problems = q.size[1] * heads, depth = q.size[2] / heads;
  const int most = *std::max_element(lengths.begin(), lengths.end());
  parallel(threads, q.rows * q.size[2] * most * kStreamCost, [&](Team team) {
    Attention attention(most, depth, scale, false, false);
    team.each(q.size[0], [&](int64_t index) {
      for (int first = 0; first < problems; first += kLanes) {
        const auto place = [&](In tensor, int64_t at) {
          return heads_of(tensor, at * tensor.stride[0], tensor.stride[tensor.dims - 2],
                          tensor.stride[1], first, std::min(kLanes, problems - first), heads, depth);
        };
        attention.remember(place(k, slots[index]), place(v, slots[index]), lengths[index]);
        attention.forward(place(q, index), 1, {}, {}, place(out, index));
      }
    });
  });
}

}  // namespace
}  // namespace cpu
