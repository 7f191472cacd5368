// The data of a scenario and of one battle. Distances are in cells and times in game loops.
// Nothing here owns memory, so the arrays may live on the host or on a device.
#pragma once

#include <stdint.h>

#include "random.h"
#include "vec.h"

namespace sim {

constexpr int kLoopsPerSecond = 16;
constexpr int kLoopsPerStep = 8;
constexpr int kMaxSide = 128;  // so that a byte can name any unit
constexpr int kNobody = -1;
// The game lets a body sink this far into another body or a cliff.
constexpr float kOverlap = 0.0615f;

enum Layer { kGround = 1, kAir = 2 };
enum Action { kNoAction = -1, kNoOp, kStop, kNorth, kSouth, kEast, kWest, kFirstTarget };

struct UnitType {
  float radius, speed, acceleration;
  float hp, shield, armour, hp_regen;
  float start_energy, max_energy, energy_regen;
  int layer, attributes;

  float range;  // of the weapon or the healing beam, edge to edge
  int hits_layers;
  float damage, bonus;
  int bonus_against;
  float period;
  int wind_up, backswing;
  int strikes, strike_gap;
  float missile_speed;  // 0: the hit is instant

  float heal_rate, energy_per_hp;
  int heals_attributes;

  float cooldown_scale;  // what SMAC's state divides the cooldown by
  int type_bit;          // place in the one-hot, which differs between the sides
};

SIM_FN bool is_healer(const UnitType& type) { return type.heal_rate > 0; }

struct Spawn {
  int type;
  Vec position;
  Vec goal;  // where an enemy attack-moves to
};

enum Cell : uint8_t { kBlocked, kBesideCliff, kOpen };

struct Terrain {
  int width, height;
  Vec low, high;      // corners of the playable area
  const Cell* cells;  // [height, width]
};

struct Scenario {
  int n_allies, n_enemies, episode_limit;
  int type_bits;
  bool ally_shields, enemy_shields;
  float reward_scale;
  Terrain terrain;
  const UnitType* types;
  const Spawn* spawns;  // [n_units]: allies in slot order, then enemies in order of creation

  SIM_FN int n_units() const { return n_allies + n_enemies; }
};

enum class Stance : uint8_t {
  kIdle,     // friends push it aside
  kWalking,  // it shares a push with whom it meets
  kEngaged,  // it holds its place, and others walk round it
};

struct Unit {
  const UnitType* type;
  Vec position;
  Vec velocity;  // the stride taken in the last loop
  Vec facing;
  float hp, shield, energy;
  float cooldown;

  // Its orders: to attack or heal `target` if there is one, else to walk to `goal`.
  Vec goal;
  int target;
  bool has_goal;

  bool is_enemy;
  Stance stance;
  bool in_the_open;  // it touched nobody when last checked
  int8_t detour;     // the side on which it is passing an obstacle: 1 left, -1 right, 0 none
  int wind_up;       // loops until the next strike of the attack under way
  int strikes_left;
  int rest_until;
  int next_scan;
  int shield_regen_from;

  int hit_target, hit_delay;  // its missile in flight

  int last_action;
  int n_neighbours;

  SIM_FN bool alive() const { return hp > 0; }
};

struct Battle {
  Random random;
  Unit* units;          // [n_units]: allies, then enemies
  uint8_t* neighbours;  // [n_units, n_units]: whom each unit can meet during this step
  int steps = 0;
  int loop = 0;
};

// Until its first strike, an attack has cost nothing and the game shows no cooldown.
SIM_FN bool is_winding_up(const Unit& unit) {
  return unit.wind_up > 0 && unit.strikes_left == unit.type->strikes;
}

SIM_FN float shown_cooldown(const Unit& unit) {
  return is_winding_up(unit) ? 0 : greater(unit.cooldown, 0);
}

SIM_FN void cancel_attack(Unit& unit) {
  if (is_winding_up(unit)) unit.cooldown = 0;
  unit.wind_up = 0;
}

// Whether the gap between the two bodies is at most `range`.
SIM_FN bool within(const Unit& a, const Unit& b, float range) {
  return norm2(b.position - a.position) <= square(range + a.type->radius + b.type->radius);
}

SIM_FN float gap(const Unit& a, const Unit& b) {
  return norm(b.position - a.position) - a.type->radius - b.type->radius;
}

}  // namespace sim
