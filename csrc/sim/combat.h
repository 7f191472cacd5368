// Weapons, healing and regeneration.
#pragma once

#include "battle.h"
#include "damage.h"
#include "steering.h"

namespace sim {

constexpr float kJitterLow = -1, kJitterHigh = 2;  // added to every weapon's period
constexpr float kShieldRegen = 2.0f / kLoopsPerSecond;

SIM_FN void strike(const Scenario& s, Battle& b, const Bodies& bodies, int i) {
  Unit& unit = b.units[i];
  const UnitType& type = *unit.type;
  if (is_winding_up(unit)) unit.rest_until = b.loop + type.backswing;
  if (type.missile_speed > 0 || type.delay > 0) {
    const float distance = greater(gap(unit, b.units[unit.target]), 0);
    const int flight = type.missile_speed > 0 ? int(distance / type.missile_speed) : 0;
    unit.hit_target = unit.target;
    unit.hit_loop = b.loop + kLoopsPerTick + type.delay + flight;
    unit.hit_loop -= unit.hit_loop % kLoopsPerTick;
  } else {
    land(s, b, bodies, i, unit.target);
  }
  unit.strikes_left -= 1;
  unit.strike_loop = b.loop + type.strike_gap;
}

SIM_FN void start_attack(Battle& b, Unit& unit) {
  // A weapon that is fired as soon as it is ready keeps the fraction of a loop that is over.
  const float from = unit.ready_at > b.loop - 1 ? unit.ready_at : b.loop;
  unit.ready_at = from + unit.type->period + b.random.between(kJitterLow, kJitterHigh);
  unit.strikes_left = unit.type->strikes;
  unit.strike_loop = b.loop + unit.type->wind_up;
}

SIM_FN void heal(Unit& unit, Unit& patient) {
  const UnitType& type = *unit.type;
  const float amount = lesser(lesser(type.heal_rate, patient.type->hp - patient.hp),
                              unit.energy / type.energy_per_hp);
  patient.hp = lesser(patient.hp + amount, patient.type->hp);
  unit.energy = greater(unit.energy - amount * type.energy_per_hp, 0);
}

// Attacks or heals the target, which is in range.
SIM_FN void fight(const Scenario& s, Battle& b, const Bodies& bodies, int i) {
  Unit& unit = b.units[i];
  Unit& target = b.units[unit.target];
  // A hit earlier in this loop may have killed either, or drawn the unit to another target.
  if (b.loop < unit.in_range_from || !unit.alive() || !target.alive()) return;
  if (is_healer(*unit.type)) return heal(unit, target);
  if (turn(unit) && unit.strikes_left == 0 && b.loop >= unit.ready_at) start_attack(b, unit);
  if (unit.strikes_left > 0 && b.loop >= unit.strike_loop) strike(s, b, bodies, i);
}

// One step's worth of regeneration.
SIM_FN void regenerate(const Battle& b, Unit& unit) {
  const UnitType& type = *unit.type;
  const float unharmed = float(clamp(b.loop - unit.shield_regen_from, 0, kLoopsPerStep));
  unit.shield = lesser(unit.shield + kShieldRegen * unharmed, type.shield);
  unit.hp = lesser(unit.hp + type.hp_regen * kLoopsPerStep, type.hp);
  unit.energy = lesser(unit.energy + type.energy_regen * kLoopsPerStep, type.max_energy);
}

}  // namespace sim
