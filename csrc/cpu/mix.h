// The monotonic mix.
#pragma once

namespace cpu {
namespace {

// One step of q float [S, N], w1 [S, N, M], and b1 and w2 [S, M].
struct MixStep {
  int agents, width;
  const float* q;
  Matrix<T> w1;
  const T *b1, *w2;

  MixStep(In q, In w1, In b1, In w2, int64_t step)
      : agents(w1.size[1]), width(w1.size[2]), q(rows_of<float>(q)[step]), w1(layer_of(w1, step)),
        b1(rows_of(b1)[step]), w2(rows_of(w2)[step]) {}

  // The ELU's output from column `j` on.
  CPU_INLINE Vec hidden(int j) const {
    Vec sum = load(b1 + j, width - j);
    for (int i = 0; i < agents; ++i) sum += q[i] * magnitude(load(w1[i] + j, width - j));
    return sum > 0 ? sum : two_to(sum * kLog2e) - 1.0f;
  }
};

void mix(In q, In w1, In b1, In w2, Out out, int threads) {
  parallel(threads, w1.size[0] * w1.size[1] * w1.size[2] * kStreamCost, [&](Team team) {
    team.each(q.size[0], [&](int64_t index) {
      const MixStep step(q, w1, b1, w2, index);
      Vec sum = {};
      for (int j = 0; j < step.width; j += kLanes) {
        sum += step.hidden(j) * magnitude(load(step.w2 + j, step.width - j));
      }
      ((float*)out.data)[index] = total(sum);
    });
  });
}

CPU_INLINE Vec times_sign(Vec grad, Vec x) { return x > 0 ? grad : x < 0 ? -grad : Vec{}; }

void mix_backward(In q, In w1, In b1, In w2, In grad, Out d_q, Out d_w1, Out d_b1, Out d_w2,
                  int threads) {
  parallel(threads, 2 * w1.size[0] * w1.size[1] * w1.size[2] * kStreamCost, [&](Team team) {
    const Scratch<float> d_sum(1, w1.size[2]);
    team.each(q.size[0], [&](int64_t index) {
      const MixStep step(q, w1, b1, w2, index);
      const float given = *rows_of<float>(grad)[index];
      for (int j = 0, left = step.width; left > 0; j += kLanes, left -= kLanes) {
        const Vec hidden = step.hidden(j), weight = load(step.w2 + j, left);
        const Vec d = given * magnitude(weight) * (hidden > 0 ? Vec{} + 1.0f : hidden + 1.0f);
        store(d_sum.data + j, d);
        store(rows_of(d_b1)[index] + j, d, left);
        store(rows_of(d_w2)[index] + j, times_sign(given * hidden, weight), left);
      }
      for (int i = 0; i < step.agents; ++i) {
        Vec sum = {};
        for (int j = 0, left = step.width; left > 0; j += kLanes, left -= kLanes) {
          const Vec d = load(d_sum.data + j), weight = load(step.w1[i] + j, left);
          sum += d * magnitude(weight);
          store(layer_of(d_w1, index)[i] + j, times_sign(d * step.q[i], weight), left);
        }
        rows_of<float>(d_q)[index][i] = total(sum);
      }
    });
  });
}

}  // namespace
}  // namespace cpu
