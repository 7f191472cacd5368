// Sharing a kernel among torch's own OpenMP threads, in a fixed way so that sums repeat.
#pragma once

namespace cpu {
namespace {

// Multiply-adds that take about as long as waking a thread.
constexpr int64_t kWorthAThread = 1 << 21;
// An entry that is read once costs about as much as this many multiply-adds in a product.
constexpr int kStreamCost = 16;

struct Team {
  int index, size;

  int64_t start(int64_t total, int later) const { return total * (index + later) / size; }

  // Calls `visit(item)` on this thread's share of `total` items.
  template <class Visit>
  CPU_INLINE void each(int64_t total, Visit visit) const {
    for (int64_t item = start(total, 0), end = start(total, 1); item < end; ++item) visit(item);
  }

  // The same `step` at a time, as `visit(first, count)`.
  template <class Visit>
  CPU_INLINE void share(int64_t total, int step, Visit visit) const {
    const int64_t end = start(total, 1);
    for (int64_t first = start(total, 0); first < end; first += step) {
      visit(first, int(std::min<int64_t>(step, end - first)));
    }
  }

  void wait() const {
#pragma omp barrier
  }

  // Calls `visit` on one thread after another.
  template <class Visit>
  void in_turn(Visit visit) const {
#pragma omp for ordered schedule(static, 1) nowait
    for (int turn = 0; turn < size; ++turn) {
#pragma omp ordered
      visit();
    }
  }
};

template <class Run>
void parallel([[maybe_unused]] int threads, [[maybe_unused]] int64_t work, Run run) {
#if defined(_OPENMP)
  // All or one: the runtime ends and starts threads when a team's size changes.
#pragma omp parallel num_threads(work < 2 * kWorthAThread ? 1 : threads)
  run(Team{omp_get_thread_num(), omp_get_num_threads()});
#else
  run(Team{0, 1});
#endif
}

}  // namespace
}  // namespace cpu
