// Which bodies touch, and how they push each other apart.
#pragma once

#include "battle.h"
#include "terrain.h"

namespace sim {

constexpr float kTouch = 0.07f;   // bodies this near to colliding count as touching
constexpr float kAirPush = 0.2f;  // the part of their overlap by which fliers part in a tick

SIM_FN float collision_distance(const Unit& a, const Unit& b) {
  return a.type->radius + b.type->radius - kOverlap;
}

// The bodies again, laid out so that the compiler tests several at once.
class Bodies {
 public:
  SIM_FN Bodies(const Scenario& s, const Battle& b) : count_((s.n_units() + kLanes - 1) & -kLanes) {
    for (int i = 0; i < count_; ++i) {
      const bool present = i < s.n_units() && b.units[i].alive();
      x_[i] = y_[i] = kFarAway;
      radius_[i] = present ? b.units[i].type->radius : 0;
      bit_[i] = uint32_t(1) << (i % 32);
      if (present) update(i, b.units[i]);
    }
  }

  // Fliers are set far to one side, where they meet only each other.
  SIM_FN void update(int i, const Unit& unit) {
    x_[i] = unit.position.x - (unit.type->layer - kGround) * kFarAway;
    y_[i] = unit.position.y;
  }

  // Finds whom body `i` touches, and says whether there is anyone.
  SIM_FN bool find_contacts(int i, UnitSet& contacts) const {
    const float x = x_[i], y = y_[i], reach = radius_[i] - kOverlap + kTouch;
    uint32_t any = 0;
    for (int first = 0; first < count_; first += 32) {
      const int last = first + 32 < count_ ? first + 32 : count_;
      uint32_t lanes[kLanes] = {};
      for (int j = first; j < last; j += kLanes) {
#ifndef __CUDACC__
#pragma GCC unroll 1  // GCC vectorises this loop only if it has not unrolled it
#endif
        for (int k = 0; k < kLanes; ++k) {
          const bool touches =
              square(x_[j + k] - x) + square(y_[j + k] - y) <= square(radius_[j + k] + reach);
          lanes[k] |= bit_[j + k] & -uint32_t(touches);
        }
      }
      const uint32_t self = first == (i & -32) ? bit_[i] : 0;
      any |= contacts.words[first / 32] = (lanes[0] | lanes[1] | lanes[2] | lanes[3]) & ~self;
    }
    return any != 0;
  }

 private:
  static constexpr int kLanes = 4;
  static constexpr float kFarAway = 1024;

  int count_;
  alignas(16) float x_[kMaxUnits], y_[kMaxUnits], radius_[kMaxUnits];
  alignas(16) uint32_t bit_[kMaxUnits];
};

// Finds every unit's contacts afresh, after units were placed rather than walked.
SIM_FN void find_all_contacts(const Scenario& s, Battle& b) {
  const Bodies bodies(s, b);
  for (int i = 0; i < s.n_units(); ++i) {
    b.units[i].has_contacts = bodies.find_contacts(i, b.units[i].contacts);
  }
}

SIM_FN void shift(const Scenario& s, Unit& unit, Vec by) {
  unit.position = slide(s.terrain, *unit.type, unit.position, unit.position + by);
}

// The part of their overlap by which `unit` gives way to `other`, which lies along `towards`.
SIM_FN float push_share(const Unit& unit, const Unit& other, Vec towards) {
  if (other.stance == Stance::kWalking) {  // each gives way as far as it ran into the other
    const float own = greater(dot(unit.velocity, towards), 0) + 1e-3f;
    const float theirs = greater(-dot(other.velocity, towards), 0) + 1e-3f;
    return own / (own + theirs);
  }
  return other.is_enemy == unit.is_enemy ? 0.5f : 1;
}

// Moves unit `i` and those it overlaps apart.
SIM_FN void separate(const Scenario& s, Battle& b, Bodies& bodies, int i) {
  Unit& unit = b.units[i];
  unit.contacts.for_each(s.n_units(), [&](int j) {
    Unit& other = b.units[j];
    other.contacts.insert(i);
    other.has_contacts = true;
    const Vec offset = other.position - unit.position;
    const float limit = collision_distance(unit, other);
    if (norm2(offset) >= square(limit - 1e-3f) || !other.alive()) return;
    const float distance = norm(offset);
    const Vec towards = distance > 0 ? offset * (1 / distance) : Vec{1, 0};
    const float depth = (limit - distance) * (unit.type->layer == kAir ? kAirPush : 1);
    const float share = push_share(unit, other, towards);
    shift(s, unit, towards * (-depth * share));
    shift(s, other, towards * (depth * (1 - share)));
    bodies.update(j, other);
    other.was_pushed |= share < 1;
    unit.was_pushed = true;
  });
  bodies.update(i, unit);
}

}  // namespace sim
