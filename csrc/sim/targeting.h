// Whom the enemy's units choose to attack or heal. Allies only follow orders.
#pragma once

#include "battle.h"
#include "bodies.h"

namespace sim {

constexpr int kScanPeriod = 8;
constexpr float kScanMargin = 0.5f;  // how far beyond its range a unit notices a target
constexpr float kMinScanRange = 5;
constexpr float kHelpRadius = 4;

SIM_FN bool can_attack(const Unit& unit, const Unit& target) {
  return target.alive() && (unit.type->hits_layers & target.type->layer);
}

// An enemy's healer also waits on a friend who is fighting.
SIM_FN bool can_heal(const Unit& unit, const Unit& target) {
  const bool fights = unit.is_enemy && target.target != kNobody && !is_healer(*target.type);
  return target.alive() && (target.hp < target.type->hp || fights) && &unit != &target &&
         (unit.type->heals_attributes & target.type->attributes);
}

SIM_FN bool can_target(const Unit& unit, const Unit& target) {
  return is_healer(*unit.type) ? can_heal(unit, target) : can_attack(unit, target);
}

SIM_FN void set_target(Unit& unit, int target) {
  if (target == unit.target) return;
  unit.target = target;
  cancel_attack(unit);
}

// Forgets a target that has died or is fully healed, and says whether it did.
SIM_FN bool drop_spent_target(const Battle& b, Unit& unit) {
  if (unit.target == kNobody || can_target(unit, b.units[unit.target])) return false;
  set_target(unit, kNobody);
  return true;
}

// Whether enemy `i` puts `other` first: it is ordered to attack that very enemy, or it heals.
SIM_FN bool is_threat(const Unit& other, int i) {
  return !other.is_enemy && ((other.target == i) | is_healer(*other.type));
}

// Enemy `i` prefers the lowest. A fighter takes a threat, then its present target if that is in
// range, then the nearest. A healer finishes its patient, then takes the worst off.
SIM_FN float rank(const Battle& b, int i, int j) {
  constexpr float kTier = 1000;  // more than any distance
  const Unit &unit = b.units[i], &other = b.units[j];
  const float distance = gap(unit, other);
  if (is_healer(*unit.type)) {
    const float health = other.hp / other.type->hp;
    return distance + 10 * kTier * (health - ((j == unit.target) & (health < 1)));
  }
  const bool held = (j == unit.target) & (distance <= unit.type->range);
  return distance - kTier * (2 * is_threat(other, i) + held);
}

// The best of `known`, which may be anywhere or nobody, and those that enemy `i` notices.
SIM_FN int best_target(const Scenario& s, const Battle& b, const Bodies& bodies, int i, int known) {
  const Unit& unit = b.units[i];
  const bool healer = is_healer(*unit.type);
  const int first = healer ? s.n_allies : 0, last = healer ? s.n_units : s.n_allies;
  const float reach = s.enemy_hunts ? kFarAway / 2 : unit.type->scan_range + unit.type->radius;
  int best = known;
  float best_rank = known == kNobody ? INFINITY : rank(b, i, known);
  bodies.near(last, i, reach).for_each(last, [&](int j) {
    if (j < first || !can_target(unit, b.units[j])) return;
    const float own = rank(b, i, j);
    best = choose(own < best_rank, j, best);
    best_rank = lesser(best_rank, own);
  });
  return best;
}

// An enemy looks round twice a second, and at once when its target is spent.
SIM_FN void choose_target(const Scenario& s, Battle& b, const Bodies& bodies, int i) {
  Unit& unit = b.units[i];
  const bool spent = drop_spent_target(b, unit);
  // A new target cancels a wind-up, but an attack of several strikes is finished first.
  const bool due = b.loop >= unit.next_scan && (unit.strikes_left == 0 || is_winding_up(unit));
  if (!due && !spent) return;
  if (due) unit.next_scan = b.loop + kScanPeriod;
  // It never swaps a threat, even for a nearer one.
  if (unit.target != kNobody && is_threat(b.units[unit.target], i)) return;
  set_target(unit, best_target(s, b, bodies, i, unit.target));
}

// When an enemy is hit, it and its friends nearby notice the attacker, unless they have a target.
SIM_FN void call_for_help(const Scenario& s, Battle& b, const Bodies& bodies, int victim,
                          int attacker) {
  for (int i = s.n_allies; i < s.n_units; ++i) {
    Unit& unit = b.units[i];
    if (unit.target != kNobody || !unit.alive()) continue;
    if (!within(unit, b.units[victim], kHelpRadius) || !can_attack(unit, b.units[attacker]))
      continue;
    set_target(unit, best_target(s, b, bodies, i, attacker));
    unit.in_range_from = kNever;  // until the next tick has checked
  }
}

}  // namespace sim
