// A GRU's time loop over packed episodes. A chunk of sequences of about one length advances
// together, so that each step is a full product however small the teams are.
#pragma once

namespace cpu {
namespace {

// One agent's episode. Its rows are `agents` apart.
struct Sequence {
  int64_t first_row;
  int index, steps;
};

// Calls `visit(sequences, count)` on chunks of this thread's sequences, longest first.
template <class Visit>
CPU_INLINE void each_group(Team team, Ints lengths, int agents, Visit visit) {
  std::vector<Sequence> all, mine;
  int64_t row = 0;
  for (int steps : lengths) {
    for (int i = 0; i < agents; ++i) all.push_back({row + i, int(all.size()), steps});
    row += int64_t{steps} * agents;
  }
  std::stable_sort(all.begin(), all.end(),
                   [](const Sequence& a, const Sequence& b) { return a.steps > b.steps; });
  std::vector<int64_t> loads(team.size);
  for (size_t first = 0; first < all.size(); first += kTileRows) {
    const auto lightest = std::min_element(loads.begin(), loads.end());
    for (size_t i = first; i < std::min(first + kTileRows, all.size()); ++i) {
      *lightest += all[i].steps;
      if (lightest - loads.begin() == team.index) mine.push_back(all[i]);
    }
  }
  Team{0, 1}.share(mine.size(), kChunk, [&](int first, int count) { visit(&mine[first], count); });
}

// Queues the rows that lie `offset` after the first of each of `count` sequences.
template <class X>
void expect_step(const Sequence* group, int count, int64_t offset, int columns, Matrix<X> matrix) {
  Prefetches& queue = prefetches();
  for (int i = 0, run; i < count; i += run) {
    for (run = 1; i + run < count && group[i + run].first_row == group[i].first_row + run;) ++run;
    queue.add(matrix.from(group[i].first_row + offset), run, columns);
  }
}

// `gates` [S, N, 3H] is the input's share of r, z and n, and `weight` is [3H, H]. `initial` is
// None or float [episodes * N, H], and `out` float [S, N, H]. `saved` is None or [S * N, 5H].
void gru(In gates, Ints lengths, In weight, In bias, In initial, Out saved, Out out, int threads) {
  const int agents = gates.size[1], H = weight.size[1];
  const Layer layer(pack(weight, 1), (const float*)bias.data);
  const Matrix<T> inputs = rows_of(gates), kept = rows_of(saved);
  const Matrix<float> start = rows_of<float>(initial), states = rows_of<float>(out);
  parallel(threads, gates.size[0] * agents * 4 * H * H, [&](Team team) {
    const Scratch<float> sums(kChunk, 3 * H), state(kChunk, H);
    const Scratch<T> operand(kChunk, H);
    each_group(team, lengths, agents, [&, H, agents](const Sequence* group, int count) {
      each_vector(count, H, [&](int i, int j) {
        const Vec h = start ? load(start[group[i].index] + j) : Vec{};
        store(state[i] + j, h);
        store(operand[i] + j, h);
      });
      Rows rows(operand, count, H);
      for (int t = 0; t < group[0].steps; ++t) {
        while (group[rows.count - 1].steps <= t) --rows.count;
        expect_step(group, rows.count, t * int64_t{agents}, 3 * H, inputs);
        expect_step(group, rows.count, t * int64_t{agents}, H, states);
        product(rows, layer.weight, {layer.bias.data, 0}, sums);
        const auto row = [&](int i) { return group[i].first_row + int64_t{t} * agents; };
        const auto input = [&](int i) { return [x = inputs[row(i)]](int j) { return load(x + j); }; };
        for (int i = 0; i < rows.count; ++i) open_gates(H, input(i), sums[i]);
        for (int i = 0; i < rows.count; ++i) {
          advance_cell(H, input(i), sums[i], state[i], operand[i], kept ? kept[row(i)] : nullptr,
                       [to = states[row(i)]](int j, Vec h) { store(to + j, h); });
        }
      }
    });
  });
}

// `grad` is float [S, N, H], and `d_layer` [H + 1, 3H] ends in the bias's row.
void gru_backward(Ints lengths, In weight, In saved, In grad, Out d_gates, Out d_layer,
                  int threads) {
  const int agents = grad.size[1], H = weight.size[1];
  const Panels back = pack(weight, 0);
  const Matrix<T> kept = rows_of(saved), d_inputs = rows_of(d_gates);
  const Matrix<float> given = rows_of<float>(grad);
  parallel(threads, grad.size[0] * agents * 7 * H * H, [&](Team team) {
    const Scratch<float> carry(kChunk, H);  // the gradient that later steps send to each state
    const Scratch<T> d_sums(kChunk, 3 * H);
    LayerGradient gradient(H, 3 * H);
    each_group(team, lengths, agents, [&, H, agents](const Sequence* group, int count) {
      Rows rows(d_sums, count, 3 * H), before(0, H);
      for (int t = group[0].steps - 1; t >= 0; --t) {
        rows.count = before.count = begin_at(t, group, count, before.count, H, carry);
        for (int i = 0; i < rows.count; ++i) {
          const int64_t row = group[i].first_row + int64_t{t} * agents;
          before.at[0][i] = kept[row] + 4 * H;
          reverse_cell(H, kept[row], [from = given[row]](int j) { return load(from + j); }, carry[i],
                       d_sums[i], [to = d_inputs[row]](int j, Vec d) { store(to + j, d); });
        }
        expect_step(group, rows.count, (t - 1) * int64_t{agents}, 5 * H, kept);
        expect_step(group, rows.count, (t - 1) * int64_t{agents}, H, given);
        expect_step(group, rows.count, (t - 1) * int64_t{agents}, 3 * H, d_inputs);
        gradient.add(before, rows);
        product(rows, back, carry, carry);
      }
    });
    gradient.finish(team, rows_of<float>(d_layer));
  });
}

}  // namespace
}  // namespace cpu
