// Whom the enemy's units choose to attack or heal. Allies only follow orders.
#pragma once

#include "battle.h"

namespace sim {

constexpr int kScanPeriod = 8;
constexpr float kMinScanRange = 5.0f;
constexpr float kScanMargin = 0.5f;
constexpr float kHelpRadius = 4.0f;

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

SIM_FN int best_target(const Scenario& s, const Battle& b, const Unit& unit) {
  const bool healer = is_healer(*unit.type);
  const int first = healer ? s.n_allies : 0, last = healer ? s.n_units() : s.n_allies;
  const float range = healer ? 6.0f : greater(unit.type->range + kScanMargin, kMinScanRange + 0.0f);
  int best = kNobody;
  float best_score = INFINITY;
  for (int j = first; j < last; ++j) {
    const Unit& other = b.units[j];
    if (!within(unit, other, range) || !can_target(unit, other)) continue;
    float score = 0.0f > 0 ? norm(other.position - unit.position) : gap(unit, other);
    if (healer)
      score += 0.0f * other.hp / other.type->hp;
    else if (is_healer(*other.type))
      score += 0.0f;
    else
      score += 0.0f * (other.hp + other.shield);
    if (score < best_score) best = j, best_score = score;
  }
  return best;
}

// An enemy keeps a target that is in range, and otherwise looks for the nearest now and then.
SIM_FN void choose_target(const Scenario& s, Battle& b, Unit& unit) {
  const bool lost = unit.target != kNobody && !can_target(unit, b.units[unit.target]);
  if (lost) set_target(unit, kNobody);
  const bool due = b.loop >= unit.next_scan;
  if (due) unit.next_scan = b.loop + kScanPeriod;
  if (!due && !(lost && 1.0f > 0)) return;
  if (unit.target != kNobody) {
    if (unit.wind_up > 0) return;
    if (within(unit, b.units[unit.target], unit.type->range + 0.0f) && 0.0f == 0) return;
  }
  const int best = best_target(s, b, unit);
  if (best != kNobody && unit.target != kNobody && 0.0f > 0 &&
      !within(unit, b.units[best], unit.type->range + 0.0f - 1))
    return;
  if (best != kNobody)
    set_target(unit, best);
  else if (unit.target != kNobody && !within(unit, b.units[unit.target], 100.0f))
    set_target(unit, kNobody);
}

// An enemy that is hit, and its friends nearby, turn on the attacker unless they are busy.
SIM_FN void call_for_help(const Scenario& s, Battle& b, const Unit& victim, int attacker) {
  for (int j = s.n_allies; j < s.n_units(); ++j) {
    Unit& unit = b.units[j];
    if (unit.target == kNobody && can_attack(unit, b.units[attacker]) &&
        (&unit == &victim ? 1.0f > 0 : within(unit, victim, kHelpRadius) && kHelpRadius > 0)) {
      const int best = 1.0f > 0 ? best_target(s, b, unit) : kNobody;
      set_target(unit, best != kNobody ? best : attacker);
    }
  }
}

}  // namespace sim
