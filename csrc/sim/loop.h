// The game loops within one step.
//
// A tick is a series of passes, each over a list that an earlier one filled without branching:
// what a unit does next is too irregular for a processor to predict.
#pragma once

#include "battle.h"
#include "combat.h"
#include "contacts.h"
#include "steering.h"
#include "targeting.h"

namespace sim {

class UnitList {
 public:
  SIM_FN void add_if(bool wanted, int i) {
    items_[count_] = int16_t(i);
    count_ += wanted;
  }

  // Adds `i` at a random place.
  SIM_FN void shuffle_in(int i, Random& random) {
    const int place = random.below(count_ + 1);
    items_[count_] = int16_t(i);
    items_[count_++] = items_[place];
    items_[place] = int16_t(i);
  }

  SIM_FN const int16_t* begin() const { return items_; }
  SIM_FN const int16_t* end() const { return items_ + count_; }

 private:
  int16_t items_[kMaxUnits + 1];
  int count_ = 0;
};

// Sets a unit's stance, heading and velocity for this tick.
SIM_FN void plan(const Battle& b, Unit& unit) {
  const UnitType& type = *unit.type;
  const bool has_target = unit.target != kNobody;
  const Vec offset = (has_target ? b.units[unit.target].position : unit.goal) - unit.position;
  const float distance = norm(offset);
  unit.heading = distance > 1e-6f ? offset * (1 / distance) : unit.facing;
  unit.in_range_from = kNever;

  const int rested = b.loop + kLoopsPerTick - unit.rest_until;
  int strides = rested < kLoopsPerTick ? rested : kLoopsPerTick;
  float speed = type.speed;
  if (type.acceleration < speed) {
    speed = lesser(
        speed, greater(dot(unit.velocity, unit.heading), 0) + type.acceleration * kLoopsPerTick);
  }
  if (has_target) {
    const Unit& target = b.units[unit.target];
    const float excess = distance - type.radius - target.type->radius - type.range;
    if (excess <= (unit.strikes_left > 0) * kRangeSlop) {
      unit.in_range_from = b.loop;
      strides = 0;
    } else {
      cancel_attack(unit);
      if (strides == kLoopsPerTick && excess <= speed - dot(target.velocity, unit.heading)) {
        unit.in_range_from = b.loop + 1;
        strides = 1;
      }
    }
  } else if (strides > 0) {
    unit.has_goal = distance > speed * strides;
  }
  const bool walks = strides > 0;
  unit.stance = walks ? Stance::kWalking : has_target ? Stance::kEngaged : Stance::kIdle;
  unit.velocity = unit.heading * (lesser(speed * (walks * strides), distance) / kLoopsPerTick);
}

// Missiles land, and units whose target is spent or whose scan is due look for another.
SIM_FN void attend(const Scenario& s, Battle& b, const UnitList& active) {
  UnitList alerted;
  for (int i : active) {
    Unit& unit = b.units[i];
    const bool spent =
        unit.target != kNobody && (!b.units[unit.target].alive() || is_healer(*unit.type));
    alerted.add_if(spent | (b.loop >= unit.next_scan) | (b.loop == unit.hit_loop), i);
  }
  for (int i : alerted) {
    Unit& unit = b.units[i];
    if (b.loop == unit.hit_loop) hit(s, b, i, unit.hit_target);
    if (unit.is_enemy && unit.alive()) {
      choose_target(s, b, i);
    } else {
      drop_spent_target(b, unit);
    }
  }
}

// Finds whom the `moved` units touch, and pushes apart those that overlap.
SIM_FN void collide(const Scenario& s, Battle& b, Bodies& bodies, const UnitList& moved) {
  UnitList touching;
  for (int i : moved) {
    Unit& unit = b.units[i];
    unit.was_pushed = false;
    unit.has_contacts = bodies.find_contacts(i, unit.contacts);
    touching.add_if(unit.has_contacts, i);
  }
  for (int i : touching) separate(s, b, bodies, i);
}

// Walkers steer and stride. All stride before any is pushed, so that a column keeps its step.
SIM_FN void move(const Scenario& s, Battle& b, Bodies& bodies, const UnitList& walkers) {
  UnitList hemmed_in;
  for (int i : walkers)
    hemmed_in.add_if(b.units[i].has_contacts & (b.units[i].type->layer == kGround), i);
  for (int i : hemmed_in) steer(s, b, b.units[i]);
  for (int i : walkers) {
    Unit& unit = b.units[i];
    // One that arrives within the tick does the rest of its turning as a fighter.
    if (!turn(unit) && unit.in_range_from == kNever) turn(unit);
    shift(s, unit, unit.velocity * kLoopsPerTick);
    bodies.update(i, unit);
  }
  collide(s, b, bodies, walkers);
}

SIM_FN void run_loops(const Scenario& s, Battle& b) {
  // A random order of acting, so that neither side always shoots first. The dead take part only
  // while their missile flies.
  UnitList active;
  for (int i = 0; i < s.n_units(); ++i) {
    if (b.units[i].alive() || b.units[i].hit_loop >= b.loop) active.shuffle_in(i, b.random);
  }
  Bodies bodies(s, b);

  for (int tick = 0; tick < kLoopsPerStep / kLoopsPerTick; ++tick) {
    attend(s, b, active);
    UnitList walkers, fighters;
    for (int i : active) {
      Unit& unit = b.units[i];
      if (!unit.alive() || (unit.target == kNobody && !unit.has_goal)) {
        unit.stance = Stance::kIdle;
        unit.velocity = {0, 0};
        continue;
      }
      plan(b, unit);
      walkers.add_if(unit.stance == Stance::kWalking, i);
      const bool busy = (unit.ready_at < b.loop + kLoopsPerTick) | (unit.strikes_left > 0) |
                        (dot(unit.facing, unit.heading) < 0.9f);
      fighters.add_if(busy & (unit.in_range_from != kNever), i);
    }
    move(s, b, bodies, walkers);
    UnitList pushed;
    for (int i : active) pushed.add_if(b.units[i].was_pushed & b.units[i].alive(), i);
    collide(s, b, bodies, pushed);
    for (int loop = 0; loop < kLoopsPerTick; ++loop, ++b.loop) {
      for (int i : fighters) fight(s, b, i);
    }
  }
  for (int i : active) {
    if (b.units[i].alive()) regenerate(b, b.units[i]);
  }
}

}  // namespace sim
