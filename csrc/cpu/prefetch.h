// Memory that the next chunk will touch. A product fetches it a line at a time while it multiplies,
// since the passes between products are too short to hide a cache miss.
#pragma once

namespace cpu {
namespace {

class Prefetches {
 public:
  // Queues the first `columns` of `count` rows. They may lie outside any tensor.
  template <class X>
  CPU_INLINE void add(Matrix<X> rows, int count, int columns) {
    if (!rows) return;
    if (rows.stride <= columns + kLine / int(sizeof(X))) {
      return add(uintptr_t(rows.data), count * rows.stride * sizeof(X));
    }
    for (int i = 0; i < count; ++i) add(uintptr_t(rows[i]), columns * sizeof(X));
  }

  // Removes up to `count` lines from the queue, and sets it to how many there were.
  const uintptr_t* take(int64_t& count) {
    count = std::min<int64_t>(count, end_ - begin_);
    begin_ += count;
    return lines_ + begin_ - count;
  }

 private:
  static constexpr int kLine = 64, kCapacity = 3072;

  CPU_INLINE void add(uintptr_t start, int64_t bytes) {
    const int count = std::min<int64_t>((bytes + kLine - 1) / kLine, kCapacity);
    // What no product has found the time for by now is out of date.
    if (begin_ == end_ || end_ + count > kCapacity) begin_ = end_ = 0;
    typedef uintptr_t Lines __attribute__((vector_size(sizeof(Vec)), aligned(8), may_alias));
    constexpr int kAtOnce = sizeof(Lines) / sizeof(uintptr_t);
    Lines lines;
    for (int i = 0; i < kAtOnce; ++i) lines[i] = i * kLine;
    for (int i = 0; i < count; i += kAtOnce) *(Lines*)&lines_[end_ + i] = lines + (start + i * kLine);
    end_ += count;
  }

  int begin_, end_;
  uintptr_t lines_[kCapacity + kLanes];
};

// Out of line, or the compiler would look the thread's storage up again in inner loops.
__attribute__((noinline)) Prefetches& prefetches() {
  thread_local Prefetches queue;
  return queue;
}

// Queues the chunk that follows `count` rows from the start of each of `matrices`.
template <class... X>
CPU_INLINE void expect_next(int count, int columns, Matrix<X>... matrices) {
  Prefetches& queue = prefetches();
  (queue.add(matrices.from(count), count, columns), ...);
}

}  // namespace
}  // namespace cpu
