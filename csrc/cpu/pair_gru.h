// A GRU with which each agent reads its pairs with the others, and scores each. Nothing the size
// of the pairs' states is stored: the backward pass recomputes a chunk of them, within the cache.
#pragma once

namespace cpu {
namespace {

// An agent, by its row, and how many of its pairs matter.
struct Reader {
  int64_t row;
  int agent, steps;
};

// One thread's means to scan. `shares` [S, N, 6H] is each agent's share of r, z and n as the
// reader, and then as the one who is read.
class PairScan {
 public:
  PairScan(In shares, const Layer& layer, bool reverse)
      : agents(shares.size[1]), H(shares.size[2] / 6), shares_(rows_of(shares)), layer_(layer),
        reverse_(reverse), sums_(kChunk, 3 * H), state_(kChunk, H), operand_(kChunk, H) {}

  // Whom a reader meets at its step `t`.
  CPU_INLINE int other(const Reader& reader, int t) const {
    const int place = reverse_ ? agents - 2 - t : t;
    return place + (place >= reader.agent);
  }

  // Calls `visit(index, t, advance)` for each step of `group`, whose longest come first.
  // `advance(keep, emit)` is `advance_cell`.
  template <class Visit>
  CPU_INLINE void run(const Reader* group, int count, Visit visit) const {
    const int H = this->H;
    Rows rows(operand_, count, H);
    for (int t = 0; t < group[0].steps; ++t) {
      while (group[rows.count - 1].steps <= t) --rows.count;
      if (t) product(rows, layer_.weight, {layer_.bias.data, 0}, sums_);
      const auto input = [&](int i) {
        const Reader& reader = group[i];
        const T* theirs = shares_[reader.row - reader.agent + other(reader, t)] + 3 * H;
        return [own = shares_[reader.row], theirs](int j) { return load(own + j) + load(theirs + j); };
      };
      for (int i = 0; i < rows.count; ++i) {
        if (!t) std::copy_n(layer_.bias.data, 3 * H, sums_[i]), std::fill_n(state_[i], H, 0.0f);
        open_gates(H, input(i), sums_[i]);
      }
      for (int i = 0; i < rows.count; ++i) {
        visit(i, t, [&](T* keep, auto emit) __attribute__((always_inline)) {
          advance_cell(H, input(i), sums_[i], state_[i], operand_[i], keep, emit);
        });
      }
    }
  }

  const int agents, H;

 private:
  const Matrix<T> shares_;
  const Layer& layer_;
  const bool reverse_;
  const Scratch<float> sums_, state_;
  const Scratch<T> operand_;
};

// Fills float `out` [S, N, N], but for its diagonal, with each state's product with `readout` [H].
void pair_gru(In shares, In weight, In bias, In readout, bool reverse, Out out, int threads) {
  const Layer layer(pack(weight, 1), (const float*)bias.data);
  const int agents = shares.size[1];
  const float* scoring = (const float*)readout.data;
  const Matrix<float> scores = rows_of<float>(out);
  parallel(threads, shares.rows * agents * weight.size[0] * weight.size[1], [&](Team team) {
    const PairScan scan(shares, layer, reverse);
    team.share(shares.rows, kChunk, [&](int64_t first, int count) {
      Reader group[kChunk];
      for (int i = 0; i < count; ++i) group[i] = {first + i, int((first + i) % agents), agents - 1};
      scan.run(group, count, [&](int i, int t, auto advance) {
        Vec sum = {};
        advance(nullptr, [&](int j, Vec h) { sum += h * load(scoring + j); });
        scores[group[i].row][scan.other(group[i], t)] = total(sum);
      });
    });
  });
}

// `d_layer` is [H + 1, 3H] as in `gru_backward`, and `d_readout` [H] starts as zeros. A reader is
// followed only as far as its last pair with a gradient, which behind a hard gate few have.
void pair_gru_backward(In shares, In weight, In bias, In readout, bool reverse, In grad,
                       Out d_shares, Out d_layer, Out d_readout, int threads) {
  const Layer layer(pack(weight, 1), (const float*)bias.data);
  const Panels back = pack(weight, 0);
  const int agents = shares.size[1], H = weight.size[1], block = std::max(4 * kChunk / agents, 1);
  const float* scoring = (const float*)readout.data;
  const Matrix<float> given = rows_of<float>(grad);
  parallel(threads, 3 * shares.rows * agents * 3 * H * H, [&](Team team) {
    const PairScan scan(shares, layer, reverse);
    const Scratch<float> carry(kChunk, H), d_block(block * agents, 6 * H), d_scoring(1, H);
    const Scratch<T> kept(kChunk * agents, 5 * H), d_sums(kChunk, 3 * H);
    LayerGradient gradient(H, 3 * H);
    std::vector<Reader> readers;
    const auto slope = [&](const Reader& r, int t) { return given[r.row][scan.other(r, t)]; };
    const auto go_back = [&, H](const Reader* group, int count, int64_t first_row) {
      scan.run(group, count, [&](int i, int t, auto advance) {
        advance(kept[t * kChunk + i], [to = d_scoring.data, d = slope(group[i], t)](int j, Vec h) {
          store(to + j, load(to + j) + d * h);
        });
      });
      Rows rows(d_sums, count, 3 * H), before(0, H);
      for (int t = group[0].steps - 1; t >= 0; --t) {
        rows.count = before.count = begin_at(t, group, count, before.count, H, carry);
        for (int i = 0; i < rows.count; ++i) {
          const Reader& reader = group[i];
          const int64_t row = reader.row - first_row;
          float *own = d_block[row], *theirs = d_block[row - reader.agent + scan.other(reader, t)];
          before.at[0][i] = kept[t * kChunk + i] + 4 * H;
          reverse_cell(
              H, kept[t * kChunk + i],
              [scoring, d = slope(reader, t)](int j) { return d * load(scoring + j); }, carry[i],
              d_sums[i], [=](int j, Vec d) {
                store(own + j, load(own + j) + d);
                store(theirs + 3 * H + j, load(theirs + 3 * H + j) + d);
              });
        }
        gradient.add(before, rows);
        if (t) product(rows, back, carry, carry);
      }
    };
    team.share(shares.size[0], block, [&](int64_t step, int teams) {
      readers.clear();
      for (int i = 0; i < teams * agents; ++i) {
        Reader reader = {step * agents + i, i % agents, agents - 1};
        while (reader.steps && slope(reader, reader.steps - 1) == 0) --reader.steps;
        if (reader.steps) readers.push_back(reader);
      }
      std::stable_sort(readers.begin(), readers.end(),
                       [](const Reader& a, const Reader& b) { return a.steps > b.steps; });
      Team{0, 1}.share(readers.size(), kChunk, [&](int first, int count) {
        go_back(&readers[first], count, step * agents);
      });
      each_vector(teams * agents, 6 * H,
                  [to = rows_of(d_shares).from(step * agents), from = d_block.view()](int i, int j) {
                    store(to[i] + j, load(from[i] + j));
                    store(from[i] + j, Vec{});
                  });
    });
    gradient.finish(team, rows_of<float>(d_layer));
    team.in_turn([&] {
      for (int j = 0; j < H; ++j) ((float*)d_readout.data)[j] += d_scoring.data[j];
    });
  });
}

}  // namespace
}  // namespace cpu
