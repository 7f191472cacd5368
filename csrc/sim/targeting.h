// Whom the enemy's units choose to attack or heal. Allies only follow orders.
#pragma once

#include "battle.h"
#include "bodies.h"

namespace sim {

constexpr int kScanPeriod = 8;
constexpr float kScanMargin = 0.5f;  // how far beyond its range a unit notices a target
constexpr float kMinScanRange = 5;
constexpr float kChaseMargin = 1.5f;  // how far beyond its scan it follows one
constexpr float kHelpRadius = 4;

SIM_FN bool can_attack(const Unit& unit, const Unit& target) {
  return target.alive() && (unit.type->hits_layers & target.type->layer);
}

SIM_FN bool can_heal(const Unit& unit, const Unit& target) {
  return target.alive() && target.hp < target.type->hp && &unit != &target &&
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

// Of the units that enemy `i` notices: a threat, then its present target if in range, then the
// nearest.
SIM_FN int best_target(const Scenario& s, const Battle& b, const Bodies& bodies, int i) {
  constexpr float kRank = 1000;  // more than any distance
  const Unit& unit = b.units[i];
  const bool healer = is_healer(*unit.type);
  const int first = healer ? s.n_allies : 0, last = healer ? s.n_units : s.n_allies;
  const float reach = s.enemy_hunts ? kRank / 2 : unit.type->scan_range + unit.type->radius;
  int best = kNobody;
  float best_score = INFINITY;
  bodies.near(last, i, reach).for_each(last, [&](int j) {
    const Unit& other = b.units[j];
    if (j < first || !can_target(unit, other)) return;
    const float distance = gap(unit, other);
    const bool held = (j == unit.target) & (distance <= unit.type->range);
    const float score = distance - kRank * (2 * is_threat(other, i) + held);
    best = choose(score < best_score, j, best);
    best_score = lesser(best_score, score);
  });
  return best;
}

// An enemy looks round twice a second, and at once when its target is spent.
SIM_FN void choose_target(const Scenario& s, Battle& b, const Bodies& bodies, int i) {
  Unit& unit = b.units[i];
  const bool spent = drop_spent_target(b, unit);
  const bool due = b.loop >= unit.next_scan && unit.strikes_left == 0;
  if (!due && !spent) return;
  if (due) unit.next_scan = b.loop + kScanPeriod;
  const int best = best_target(s, b, bodies, i);
  if (best == kNobody && unit.target != kNobody) {
    // It gives up only on a target that has stopped fighting and got away.
    const Unit& target = b.units[unit.target];
    if (target.target != kNobody || within(unit, target, unit.type->scan_range + kChaseMargin))
      return;
  }
  set_target(unit, best);
}

// An enemy that is hit turns on its attacker, and so do idle friends nearby.
SIM_FN void call_for_help(const Scenario& s, Battle& b, const Bodies& bodies, int victim,
                          int attacker) {
  for (int i = s.n_allies; i < s.n_units; ++i) {
    Unit& unit = b.units[i];
    const bool responds = unit.target == kNobody ? within(unit, b.units[victim], kHelpRadius)
                                                 : i == victim && unit.strikes_left == 0 &&
                                                       is_threat(b.units[attacker], i) &&
                                                       !is_threat(b.units[unit.target], i);
    if (!responds || !unit.alive() || !can_attack(unit, b.units[attacker])) continue;
    const int best = best_target(s, b, bodies, i);
    set_target(unit, best != kNobody ? best : attacker);
    unit.in_range_from = kNever;  // until the next tick has checked
  }
}

}  // namespace sim
