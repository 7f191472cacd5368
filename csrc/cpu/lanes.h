// Many small matrix problems of one shape at once, each in a lane of its own. However small they
// are, every lane then works, and no sum runs across a vector.
#pragma once

namespace cpu {
namespace {

constexpr int kBlock = 4;  // a product's tile is this many rows by this many columns

CPU_INLINE int whole_blocks(int count) { return (count + kBlock - 1) / kBlock * kBlock; }

// Alternate lanes of `a` and `b`, from lane `From` of each.
template <int From, int... Lane>
CPU_INLINE Vec zip(Vec a, Vec b, std::integer_sequence<int, Lane...>) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, (From + Lane / 2 + Lane % 2 * kLanes)...);
#else
  return __builtin_shuffle(a, b, Bits{(From + Lane / 2 + Lane % 2 * kLanes)...});
#endif
}

CPU_INLINE void transpose(Vec (&rows)[kLanes]) {
  constexpr auto lanes = std::make_integer_sequence<int, kLanes>();
#pragma GCC unroll 4
  for (int round = 1; round < kLanes; round *= 2) {
    Vec next[kLanes];
#pragma GCC unroll 8
    for (int i = 0; i < kLanes / 2; ++i) {
      next[2 * i] = zip<0>(rows[i], rows[i + kLanes / 2], lanes);
      next[2 * i + 1] = zip<kLanes / 2>(rows[i], rows[i + kLanes / 2], lanes);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) rows[i] = next[i];
  }
}

// Where each lane's matrix lies in a tensor. Lanes from `count` on repeat an earlier one.
struct Places {
  T* first[kLanes];
  int64_t stride;
  int count;
};

// A matrix of vectors.
struct Lanes {
  Vec* data;
  int64_t down, across;

  CPU_INLINE Vec& operator()(int i, int j) const { return data[i * down + j * across]; }
  Lanes from(int row) const { return {data + row * down, down, across}; }
  Lanes transposed() const { return {data, across, down}; }

  // Takes rows `row` to `row + rows` of `source` as its first, and zeros up to a whole block.
  void read(const Places& source, int row, int rows, int columns) const {
    for (int i = 0; i < rows; ++i) {
      for (int j = 0; j < columns; j += kLanes) {
        const int64_t offset = (row + i) * source.stride + j;
        Vec part[kLanes];
#pragma GCC unroll 16
        for (int l = 0; l < kLanes; ++l) part[l] = load(source.first[l] + offset, columns - j);
        transpose(part);
#pragma GCC unroll 16
        for (int l = 0; l < kLanes; ++l) data[i * down + j + l] = part[l];
      }
    }
    std::memset(data + rows * down, 0, (whole_blocks(rows) - rows) * down * sizeof(Vec));
  }

  void write(const Places& target, int row, int rows, int columns) const {
    for (int i = 0; i < rows; ++i) {
      for (int j = 0; j < columns; j += kLanes) {
        const int64_t offset = (row + i) * target.stride + j;
        Vec part[kLanes];
#pragma GCC unroll 16
        for (int l = 0; l < kLanes; ++l) part[l] = data[i * down + j + l];
        transpose(part);
#pragma GCC unroll 16
        for (int l = 0; l < kLanes; ++l) {
          if (l < target.count) store(target.first[l] + offset, part[l], columns - j);
        }
      }
    }
  }
};

// Zeros, with room to read whole vectors of each row and whole blocks of rows.
class LaneScratch : Scratch<float>, public Lanes {
 public:
  LaneScratch(int rows, int columns)
      // The odd vector keeps the rows of a column out of each other's cache sets.
      : Scratch<float>(whole_blocks(rows), (padded(columns) + 1) * kLanes),
        Lanes{(Vec*)view().data, padded(columns) + 1, 1} {}

  using Lanes::from;
};

// out [rows, columns] = a [rows, depth] @ b [depth, columns], or += it, in whole blocks.
template <bool Adds = false>
void multiply(Lanes a, Lanes b, Lanes out, int rows, int depth, int columns) {
  for (int row = 0; row < rows; row += kBlock) {
    for (int column = 0; column < columns; column += kBlock) {
      Vec sums[kBlock * kBlock];
      Vec* const to = &out(row, column);
#pragma GCC unroll 16
      for (int n = 0; n < kBlock * kBlock; ++n) {
        sums[n] = Adds ? to[n / kBlock * out.down + n % kBlock] : Vec{};
      }
      const Vec *left = &a(row, 0), *right = &b(0, column);
      for (int k = 0; k < depth; ++k, left += a.across, right += b.down) {
#pragma GCC unroll 16
        for (int n = 0; n < kBlock * kBlock; ++n) {
          sums[n] += left[n / kBlock * a.down] * right[n % kBlock * b.across];
        }
      }
#pragma GCC unroll 16
      for (int n = 0; n < kBlock * kBlock; ++n) to[n / kBlock * out.down + n % kBlock] = sums[n];
    }
  }
}

}  // namespace
}  // namespace cpu
