// Weapons, damage, healing and regeneration.
#pragma once

#include "battle.h"
#include "movement.h"
#include "targeting.h"

namespace sim {

constexpr float kMinDamage = 0.5f;
constexpr float kJitterLow = -1, kJitterHigh = 2;  // added to every weapon's period
constexpr int kShieldDelay = 10 * kLoopsPerSecond;
constexpr float kShieldRegen = 2.0f / kLoopsPerSecond;
// An attack under way is finished unless the target gets this far out of range.
constexpr float kRangeSlop = 1.0f;

SIM_FN void hit(const Scenario& s, Battle& b, int attacker, int target) {
  const UnitType& weapon = *b.units[attacker].type;
  Unit& victim = b.units[target];
  if (!victim.alive()) return;
  const bool bonus = weapon.bonus_against & victim.type->attributes;
  const float damage = weapon.damage + (bonus ? weapon.bonus : 0);
  const float absorbed = lesser(damage, victim.shield);
  victim.shield -= absorbed;
  if (damage > absorbed) {
    const float floor = absorbed > 0 ? 0 : kMinDamage;
    victim.hp = greater(victim.hp - greater(damage - absorbed - victim.type->armour, floor), 0);
  }
  victim.shield_regen_from = b.loop + kShieldDelay;
  if (victim.is_enemy) call_for_help(s, b, target, attacker);
}

// Runs even for a dead unit, whose missile still arrives.
SIM_FN void advance_missile(const Scenario& s, Battle& b, int i) {
  Unit& unit = b.units[i];
  if (unit.hit_target == kNobody || --unit.hit_delay > 0) return;
  hit(s, b, i, unit.hit_target);
  unit.hit_target = kNobody;
}

SIM_FN void strike(const Scenario& s, Battle& b, int i) {
  Unit& unit = b.units[i];
  const UnitType& type = *unit.type;
  unit.rest_until = b.loop + type.backswing;
  if (type.missile_speed > 0) {
    const float distance = greater(gap(unit, b.units[unit.target]), 0);
    unit.hit_target = unit.target;
    unit.hit_delay = 1 + int(distance / type.missile_speed);
  } else {
    hit(s, b, i, unit.target);
  }
  if (--unit.strikes_left > 0) unit.wind_up = type.strike_gap;
}

SIM_FN void attack(const Scenario& s, Battle& b, int i) {
  Unit& unit = b.units[i];
  if (unit.wind_up > 0) {
    if (--unit.wind_up == 0) strike(s, b, i);
  } else if (unit.cooldown <= 0) {
    // A weapon that is fired as soon as it is ready keeps the fraction of a loop that is over.
    const float carried = unit.cooldown > -1 ? unit.cooldown : 0;
    unit.cooldown = carried + unit.type->period + b.random.between(kJitterLow, kJitterHigh);
    unit.strikes_left = unit.type->strikes;
    unit.wind_up = unit.type->wind_up;
    if (unit.wind_up == 0) strike(s, b, i);
  }
}

SIM_FN void heal(Unit& unit, Unit& patient) {
  const UnitType& type = *unit.type;
  const float amount = lesser(lesser(type.heal_rate, patient.type->hp - patient.hp),
                              unit.energy / type.energy_per_hp);
  patient.hp = lesser(patient.hp + amount, patient.type->hp);
  unit.energy = greater(unit.energy - amount * type.energy_per_hp, 0);
}

// Walks up to the target, or attacks or heals it.
SIM_FN void engage(const Scenario& s, Battle& b, int i) {
  Unit& unit = b.units[i];
  Unit& target = b.units[unit.target];
  const UnitType& type = *unit.type;
  const Vec offset = target.position - unit.position;
  const float distance = norm(offset);
  const Vec direction = distance > 0 ? offset * (1 / distance) : unit.facing;
  const float excess = distance - type.radius - target.type->radius - type.range;
  if (excess > (unit.wind_up > 0 ? kRangeSlop : 0)) {
    cancel_attack(unit);
    if (b.loop < unit.rest_until) return stand(unit, Stance::kEngaged);
    return walk(s, b, i, direction, type.speed);
  }
  stand(unit, Stance::kEngaged);
  if (is_healer(type)) {
    heal(unit, target);
  } else if (turn(unit, direction) || unit.wind_up > 0) {
    attack(s, b, i);
  }
}

// One step's worth of regeneration.
SIM_FN void regenerate(const Battle& b, Unit& unit) {
  const UnitType& type = *unit.type;
  const float unharmed = clamp(float(b.loop - unit.shield_regen_from), 0, kLoopsPerStep);
  unit.shield = lesser(unit.shield + kShieldRegen * unharmed, type.shield);
  unit.hp = lesser(unit.hp + type.hp_regen * kLoopsPerStep, type.hp);
  unit.energy = lesser(unit.energy + type.energy_regen * kLoopsPerStep, type.max_energy);
}

}  // namespace sim
