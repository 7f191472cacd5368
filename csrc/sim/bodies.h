// Where the units stand, laid out so that several are tested at once.
#pragma once

#include "battle.h"

#if defined(__SSE2__) && !defined(__CUDACC__)
#include <emmintrin.h>
#endif

namespace sim {

#if defined(__SSE2__) && !defined(__CUDACC__)
using Lanes = float __attribute__((vector_size(32), may_alias));

// One bit for each lane, set if it is negative.
inline unsigned signs(const Lanes& lanes) {
  return _mm_movemask_ps(__m128{lanes[0], lanes[1], lanes[2], lanes[3]}) |
         _mm_movemask_ps(__m128{lanes[4], lanes[5], lanes[6], lanes[7]}) << 4;
}
#else
using Lanes = float;

SIM_FN unsigned signs(float lane) { return lane < 0; }
#endif

class Bodies {
 public:
  template <class Team>
  SIM_FN void place(Team team, const Scenario& s, const Battle& b) {
    team.for_each((s.n_units + kLanes - 1) & -kLanes, [&](int i) {
      x_[i] = layered_x_[i] = y_[i] = kFarAway;
      radius_[i] = 0;
      if (i >= s.n_units || !b.units[i].alive()) return;
      radius_[i] = b.units[i].type->radius;
      update(i, b.units[i]);
    });
  }

  SIM_FN void update(int i, const Unit& unit) {
    x_[i] = unit.position.x;
    // Fliers are set far to one side, where they meet only each other.
    layered_x_[i] = unit.position.x - unit.type->layer_offset;
    y_[i] = unit.position.y;
  }

  // Finds which of the first `count` bodies are within `margin` of colliding with body `i`, and
  // says whether any is.
  SIM_FN bool find_contacts(int count, int i, float margin, UnitSet& found) const {
    return find(count, layered_x_, i, radius_[i] - kOverlap + margin, found);
  }

  // The others of the first `count`, on any layer, whose edge is within `reach` of `i`'s centre.
  SIM_FN UnitSet near(int count, int i, float reach) const {
    UnitSet found;
    find(count, x_, i, reach, found);
    return found;
  }

 private:
  using Word = UnitSet::Word;
  static constexpr int kLanes = sizeof(Lanes) / sizeof(float);

  SIM_FN static const Lanes& lanes(const float* values) {
    return *reinterpret_cast<const Lanes*>(values);
  }

  SIM_FN bool find(int count, const float* x, int i, float reach, UnitSet& found) const {
    Word any = 0;
    for (int first = 0; first < count; first += UnitSet::kBits) {
      const int size = count - first < UnitSet::kBits ? count - first : UnitSet::kBits;
      // Those out of reach, and `i` itself.
      Word beyond = Word(unsigned(i - first) < UnitSet::kBits) << (unsigned(i) % UnitSet::kBits);
      for (int k = 0; k < size; k += kLanes) {
        const Lanes dx = lanes(x + first + k) - x[i], dy = lanes(y_ + first + k) - y_[i];
        const Lanes limit = lanes(radius_ + first + k) + reach;
        beyond |= Word(signs(limit * limit - (dx * dx + dy * dy))) << k;
      }
      const Word word = ~beyond & (~Word(0) >> (UnitSet::kBits - size));
      any |= found.words[unsigned(first) / UnitSet::kBits] = word;
    }
    return any != 0;
  }

  alignas(32) float x_[kMaxUnits], layered_x_[kMaxUnits], y_[kMaxUnits], radius_[kMaxUnits];
};

}  // namespace sim
