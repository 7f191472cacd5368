// Which bodies touch, and how they push each other apart.
#pragma once

#include "battle.h"
#include "bodies.h"
#include "terrain.h"

namespace sim {

constexpr float kAirPush = 0.2f;        // the part of their overlap by which fliers part in a tick
constexpr float kWalkersShare = 0.15f;  // of its overlap with an idle friend
constexpr float kAbreast = 0.5f;        // the cosine within which two go the same way
constexpr float kSlack = 1e-3f, kCrushMargin = 0.03f;

SIM_FN float collision_distance(const Unit& a, const Unit& b) {
  return a.type->radius + b.type->radius - kOverlap;
}

SIM_FN void shift(const Scenario& s, Unit& unit, Vec by) {
  unit.position = slide(s.terrain, *unit.type, unit.position, unit.position + by);
}

// The part of their overlap by which `unit` gives way to `other`, which lies along `towards`.
SIM_FN float push_share(const Unit& unit, const Unit& other, Vec towards) {
  const bool own_firm = unit.stance == Stance::kEngaged, firm = other.stance == Stance::kEngaged;
  if (own_firm | firm) return 0.5f * (1 + firm - own_firm);
  const bool friendly = other.is_enemy == unit.is_enemy;
  if (other.stance == Stance::kIdle) {
    return !friendly ? 1 : unit.stance == Stance::kWalking ? kWalkersShare : 0.5f;
  }
  // Friends who attack in the same direction jostle, which keeps a crowd flowing.
  const bool attacks = (other.target != kNobody) | other.is_enemy;
  if (friendly & attacks & (dot(unit.heading, other.heading) > kAbreast)) return 0.5f;
  // Each gives way as far as it ran into the other.
  const float own = greater(dot(unit.velocity, towards), 0) + 1e-3f;
  const float theirs = greater(-dot(other.velocity, towards), 0) + 1e-3f;
  return own / (own + theirs);
}

SIM_FN bool overlaps(const Unit& a, const Unit& b) {
  return norm2(b.position - a.position) < square(collision_distance(a, b) - kSlack) && b.alive();
}

// Moves unit `i` and those it overlaps apart. In a crush nobody holds their ground, and they part
// by a little more than they must, which frees a crowd in far fewer rounds.
SIM_FN void separate(const Scenario& s, Battle& b, Bodies& bodies, int i, bool crush) {
  Unit& unit = b.units[i];
  unit.contacts.for_each(s.n_units, [&](int j) {
    Unit& other = b.units[j];
    if (!overlaps(unit, other)) return;
    const Vec offset = other.position - unit.position;
    const Vec towards = direction_of(offset, {1, 0});
    const float overlap = collision_distance(unit, other) - norm(offset);
    const bool solid = unit.type->layer == kGround;
    const float depth = solid ? overlap + crush * kCrushMargin : overlap * kAirPush;
    float share = crush ? 0.5f : push_share(unit, other, towards);
    if (unit.type->speed == 0 || other.type->speed == 0) share = unit.type->speed > 0;
    if (share > 0) shift(s, unit, towards * (-depth * share));
    if (share < 1) shift(s, other, towards * (depth * (1 - share)));
    bodies.update(j, other);
    other.was_pushed |= share < 1;
    unit.was_pushed = true;
  });
  bodies.update(i, unit);
}

// Puts `suspects` that pushing has not freed back at their `starts`, where none overlapped, and
// likewise whoever has taken their place.
SIM_FN void undo_jams(const Scenario& s, Battle& b, Bodies& bodies, const Vec* starts,
                      UnitSet suspects) {
  const auto put_back = [&](int j) {
    Unit& unit = b.units[j];
    if (unit.position.x == starts[j].x && unit.position.y == starts[j].y) return false;
    unit.position = starts[j];
    bodies.update(j, unit);
    suspects.insert(j);
    return true;
  };
  for (int i; (i = suspects.take(s.n_units)) >= 0;) {
    Unit& unit = b.units[i];
    bodies.find_contacts(s.n_units, i, -kSlack, unit.contacts);
    unit.contacts.for_each(s.n_units, [&](int j) {
      if (overlaps(unit, b.units[j]) && !put_back(j)) put_back(i);
    });
  }
}

}  // namespace sim
