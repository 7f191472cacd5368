// What an attack does when it lands: shields, armour, splash and bursts.
#pragma once

#include "battle.h"
#include "targeting.h"

namespace sim {

constexpr float kMinDamage = 0.5f;
constexpr int kShieldDelay = 10 * kLoopsPerSecond;

SIM_FN void harm(const Scenario& s, Battle& b, const Bodies& bodies, int attacker, int target) {
  const UnitType& weapon = *b.units[attacker].type;
  Unit& victim = b.units[target];
  const bool bonus = weapon.bonus_against & victim.type->attributes;
  const float damage = weapon.damage + (bonus ? weapon.bonus : 0);
  for (int blow = 0; blow < weapon.blows; ++blow) {
    const float absorbed = lesser(damage, victim.shield);
    victim.shield -= absorbed;
    if (damage <= absorbed) continue;
    const float floor = absorbed > 0 ? 0 : kMinDamage;
    victim.hp = greater(victim.hp - greater(damage - absorbed - victim.type->armour, floor), 0);
  }
  victim.shield_regen_from = b.loop + kShieldDelay;
  if (victim.is_enemy) call_for_help(s, b, bodies, target, attacker);
}

// Every shape of splash is what lies within its radius of a line, which may be a mere point.
struct Stroke {
  Vec start, direction;
};

SIM_FN Stroke stroke_of(const Unit& unit, const Unit& target) {
  const UnitType& type = *unit.type;
  const Vec ahead = direction_of(target.position - unit.position, unit.facing);
  const Vec across{-ahead.y, ahead.x};
  if (type.splash == Splash::kLine || type.splash == Splash::kBurst) return {unit.position, ahead};
  return {target.position - across * (type.splash_length / 2), across};
}

SIM_FN bool is_splashed(const UnitType& weapon, Stroke stroke, const Unit& victim) {
  const Vec offset = victim.position - stroke.start;
  const float along = clamp(dot(offset, stroke.direction), 0.0f, weapon.splash_length);
  return norm2(offset - stroke.direction * along) <=
         square(weapon.splash_radius + victim.type->radius);
}

// Lands one attack, and adds those of its victims that will burst to `bursting`.
SIM_FN void land_one(const Scenario& s, Battle& b, const Bodies& bodies, int attacker, int target,
                     UnitSet& bursting) {
  Unit& unit = b.units[attacker];
  const Splash splash = unit.type->splash;
  if (splash == Splash::kBurst) unit.hp = unit.shield = 0;
  const Stroke stroke = stroke_of(unit, b.units[target]);
  const int first = unit.is_enemy ? 0 : s.n_allies, last = unit.is_enemy ? s.n_allies : s.n_units;
  for (int j = first; j < last; ++j) {
    const Unit& victim = b.units[j];
    const bool struck =
        j == target || (splash != Splash::kNone && is_splashed(*unit.type, stroke, victim));
    if (!struck || !can_attack(unit, victim)) continue;
    harm(s, b, bodies, attacker, j);
    bursting.insert_if(!victim.alive() && victim.type->splash == Splash::kBurst, j);
  }
}

// Lands an attack on `target`, and then every burst that it sets off.
SIM_FN void land(const Scenario& s, Battle& b, const Bodies& bodies, int attacker, int target) {
  const Unit& victim = b.units[target];
  if (b.units[attacker].type->splash == Splash::kNone && victim.type->splash != Splash::kBurst) {
    if (victim.alive()) harm(s, b, bodies, attacker, target);
    return;
  }
  UnitSet bursting{};
  do {
    land_one(s, b, bodies, attacker, target, bursting);
    attacker = target = bursting.take(s.n_units);
  } while (attacker >= 0);
}

}  // namespace sim
