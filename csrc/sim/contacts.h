// Which bodies touch, and how they push each other apart.
#pragma once

#include "battle.h"
#include "bodies.h"
#include "terrain.h"

namespace sim {

constexpr float kAirPush = 0.2f;  // the part of their overlap by which fliers part in a tick

SIM_FN float collision_distance(const Unit& a, const Unit& b) {
  return a.type->radius + b.type->radius - kOverlap;
}

// Finds every unit's contacts afresh, after units were placed rather than walked.
template <class Team>
SIM_FN void find_all_contacts(Team team, const Scenario& s, Battle& b, Bodies& bodies) {
  bodies.place(team, s, b);
  team.for_each(s.n_units, [&](int i) {
    b.units[i].has_contacts = bodies.find_contacts(s.n_units, i, b.units[i].contacts);
  });
}

SIM_FN void shift(const Scenario& s, Unit& unit, Vec by) {
  unit.position = slide(s.terrain, *unit.type, unit.position, unit.position + by);
}

// The part of their overlap by which `unit` gives way to `other`, which lies along `towards`.
SIM_FN float push_share(const Unit& unit, const Unit& other, Vec towards) {
  if (unit.type->speed == 0 || other.type->speed == 0) return unit.type->speed > 0;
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
  unit.contacts.for_each(s.n_units, [&](int j) {
    Unit& other = b.units[j];
    other.contacts.insert(i);
    other.has_contacts = true;
    const Vec offset = other.position - unit.position;
    const float limit = collision_distance(unit, other);
    if (norm2(offset) >= square(limit - 1e-3f) || !other.alive()) return;
    const float distance = norm(offset);
    const Vec towards = distance > 0 ? offset * (1 / distance) : Vec{1, 0};
    const float depth = (limit - distance) * (unit.type->layer == kGround ? 1 : kAirPush);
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
