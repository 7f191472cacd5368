// The value of each agent's best available action.
#pragma once

namespace cpu {
namespace {

// Contiguous float `scores` and `values` and bool `mask` [S, N, A] -> `out` [S, N].
void pick_best(In scores, In mask, In values, Out out, int threads) {
  const int64_t rows = scores.size[0] * scores.size[1], choices = scores.size[2];
  parallel(threads, rows * choices * 4 * kStreamCost, [&](Team team) {
    team.each(rows, [&](int64_t row) {
      const Word* score = (const Word*)scores.data + row * choices;
      const uint8_t* allowed = (const uint8_t*)mask.data + row * choices;
      // Integers that are ordered as the scores are, then by lower index, need no branches.
      int64_t best = INT64_MIN;
      for (int64_t i = 0; i < choices; ++i) {
        constexpr int32_t kInfinity = 0x7f800000;
        const int32_t size = score[i] & 0x7fffffff, sign = int32_t(score[i]) >> 31;
        const int32_t rank = size > kInfinity ? INT32_MAX : (size ^ sign) - sign;
        const int32_t keep = -int32_t(allowed[i]);
        best = std::max(best, ((rank & keep) | (-kInfinity & ~keep)) * (int64_t{1} << 32) - i);
      }
      ((float*)out.data)[row] = ((const float*)values.data)[row * choices + uint32_t(-best)];
    });
  });
}

}  // namespace
}  // namespace cpu
