// Vectors of floats, and their way to and from the operands' type T.
#pragma once

#define CPU_INLINE inline __attribute__((always_inline))

namespace cpu {
namespace {

typedef float Vec __attribute__((vector_size(4 * kLanes), aligned(4), may_alias));
typedef uint32_t Bits __attribute__((vector_size(4 * kLanes)));
// What a lane multiplies at once: a float, or two bfloat16.
typedef uint32_t Word __attribute__((aligned(2), may_alias));

CPU_INLINE int padded(int count) { return (count + kLanes - 1) / kLanes * kLanes; }

CPU_INLINE Vec load(const float* from) { return *(const Vec*)from; }
CPU_INLINE void store(float* to, Vec x) { *(Vec*)to = x; }

// The forms with a `count` touch only that many values, and load zeros in the other lanes.
#if defined(CPU_AVX512)
CPU_INLINE __mmask16 first(int count) { return count >= kLanes ? 0xffff : (1 << count) - 1; }
CPU_INLINE Vec load(const float* from, int count) {
  return (Vec)_mm512_maskz_loadu_ps(first(count), from);
}
CPU_INLINE void store(float* to, Vec x, int count) {
  _mm512_mask_storeu_ps(to, first(count), (__m512)x);
}
#else
CPU_INLINE Vec load(const float* from, int count) {
  if (count >= kLanes) return load(from);
  Vec x = {};
  std::memcpy(&x, from, count * sizeof(float));
  return x;
}
CPU_INLINE void store(float* to, Vec x, int count) {
  if (count >= kLanes) return store(to, x);
  std::memcpy(to, &x, count * sizeof(float));
}
#endif

#if defined(CPU_BF16)
using T = uint16_t;
constexpr uint32_t kOnes = 0x3f803f80;

CPU_INLINE __m256i narrow(Vec x) { return (__m256i)_mm512_cvtneps_pbh((__m512)x); }
CPU_INLINE __m256i narrow(const float* from, int count) { return narrow(load(from, count)); }
CPU_INLINE __m256i narrow(const T* from, int count) {
  return _mm256_maskz_loadu_epi16(first(count), from);
}
CPU_INLINE Vec widen(__m256i x) { return (Vec)((Bits)_mm512_cvtepu16_epi32(x) << 16); }

CPU_INLINE Vec load(const T* from) { return widen(_mm256_loadu_si256((const __m256i*)from)); }
CPU_INLINE Vec load(const T* from, int count) { return widen(narrow(from, count)); }
CPU_INLINE void store(T* to, Vec x) { _mm256_storeu_si256((__m256i*)to, narrow(x)); }
CPU_INLINE void store(T* to, Vec x, int count) {
  _mm256_mask_storeu_epi16(to, first(count), narrow(x));
}

// Lane i holds a[i] and b[i], or a zero where `b` is null.
template <class X>
CPU_INLINE Vec words(const X* a, const X* b, int count) {
  const Bits lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const __m256i second = b ? narrow(b, count) : _mm256_setzero_si256();
  return (Vec)_mm512_permutex2var_epi16(_mm512_castsi256_si512(narrow(a, count)),
                                        (__m512i)(lanes | (lanes + 32) << 16),
                                        _mm512_castsi256_si512(second));
}

CPU_INLINE Vec add_product(Vec sum, Vec a, Vec b) {
  return (Vec)_mm512_dpbf16_ps((__m512)sum, (__m512bh)a, (__m512bh)b);
}
#else
using T = float;
constexpr uint32_t kOnes = 0x3f800000;

CPU_INLINE Vec words(const float* a, const float*, int count) { return load(a, count); }
CPU_INLINE Vec add_product(Vec sum, Vec a, Vec b) { return sum + a * b; }
#endif

constexpr int kPerWord = sizeof(Word) / sizeof(T);

CPU_INLINE int word_count(int values) { return (values + kPerWord - 1) / kPerWord; }
CPU_INLINE Vec broadcast(uint32_t word) { return (Vec)(Bits{} + word); }

// These keep a NaN, as torch's do.
CPU_INLINE Vec relu(Vec x) { return x < 0 ? Vec{} : x; }
CPU_INLINE Vec relu_gradient(Vec grad, Vec out) { return out <= 0 ? Vec{} : grad; }
CPU_INLINE Vec magnitude(Vec x) { return (Vec)((Bits)x & 0x7fffffff); }

CPU_INLINE float total(Vec x) {
#if defined(CPU_AVX512)
  return _mm512_reduce_add_ps((__m512)x);
#else
  float sum = 0;
  for (int lane = 0; lane < kLanes; ++lane) sum += x[lane];
  return sum;
#endif
}

// 2^power, as 2^k * 2^f with |f| <= 1/2. The comparisons keep a NaN.
CPU_INLINE Vec two_to(Vec power) {
  const Vec limit = Vec{} + 100.0f;
  power = limit < power ? limit : power;
  power = -limit > power ? -limit : power;
  const float shift = 12582912.0f + 127.0f;  // leaves k's biased exponent in the low bits
  const Vec shifted = power + shift;
  const Vec f = power - (shifted - shift);
  Vec series = (f * 1.54035304e-4f + 1.33335581e-3f) * f + 9.61812911e-3f;
  series = (((series * f + 0.0555041087f) * f + 0.240226507f) * f + 0.693147181f) * f + 1.0f;
  return series * (Vec)((Bits)shifted << 23);
}

constexpr float kLog2e = 1.44269504f;

CPU_INLINE Vec sigmoid(Vec x, float scale = 1) {
  const Vec power = x * (scale * -kLog2e);
#if defined(CPU_BF16)
  // Within about 1e-4, far less than the rounding of the operands that `x` was summed from.
  const Vec f = (Vec)_mm512_reduce_ps((__m512)power, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
  const Vec series = ((f * 0.07802452f + 0.22606716f) * f + 0.69583356f) * f + 0.99992522f;
  return (Vec)_mm512_rcp14_ps((__m512)(1.0f + (Vec)_mm512_scalef_ps((__m512)series, (__m512)power)));
#else
  return 1.0f / (1.0f + two_to(power));
#endif
}

}  // namespace
}  // namespace cpu
