#include "host.h"

#include "team.h"

namespace sim {
namespace {

// The scenario and the battle are copies, so that the compiler sees that no store changes them.
inline void work(const Scenario s, Battle& battle, const int64_t* actions, const Outputs& out,
                 size_t slot, bool restart) {
  Battle b = battle;
  Scratch scratch;
  scratch.outcome = Outcome{};
  if (actions != nullptr) play(Solo{}, s, b, scratch, actions);
  report(Solo{}, s, b, scratch, out, slot, restart);
  battle = b;
}

#ifdef __x86_64__
// Sets of one word need no loop over words.
inline bool suits_avx2(const Scenario& s) { return s.n_units >= 1 && s.n_units <= UnitSet::kBits; }

// Without FMA, so that every processor gives the same battles.
__attribute__((target("avx2,bmi,bmi2"), flatten)) void work_with_avx2(const Scenario& s, Battle& b,
                                                                      const int64_t* actions,
                                                                      const Outputs& out,
                                                                      size_t slot, bool restart) {
  if (!suits_avx2(s)) __builtin_unreachable();
  work(s, b, actions, out, slot, restart);
}
#endif

}  // namespace

void play_and_report(const Scenario& s, Battle& b, const int64_t* actions, const Outputs& out,
                     size_t slot, bool restart) {
#ifdef __x86_64__
  if (suits_avx2(s) && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
      __builtin_cpu_supports("bmi2")) {
    return work_with_avx2(s, b, actions, out, slot, restart);
  }
#endif
  work(s, b, actions, out, slot, restart);
}

}  // namespace sim
