// The data of a scenario and of one battle. Distances are in cells and times in game loops.
// Nothing here owns memory, so the arrays may live on the host or on a device.
#pragma once

#include <stdint.h>

#include "random.h"
#include "unit_set.h"
#include "vec.h"

namespace sim {

constexpr int kLoopsPerSecond = 16;
constexpr int kLoopsPerStep = 8;
// Weapons are timed to the loop, but units choose their way and collide once per tick, which
// halves the cost of a step.
constexpr int kLoopsPerTick = 2;
constexpr int kNever = INT32_MAX, kLongAgo = -100;
constexpr int kNobody = -1;
// The game lets a body sink this far into another body or a cliff.
constexpr float kOverlap = 0.0615f;
constexpr float kFarAway = 1024;

enum Layer { kGround = 1, kAir = 2 };
enum class Splash { kNone, kCircle, kLine, kSweep, kBurst };
enum Action { kNoAction = -1, kNoOp, kStop, kNorth, kSouth, kEast, kWest, kFirstTarget };

struct UnitType {
  float radius, speed, acceleration;
  float clearance;  // from cliffs
  Vec turn;         // the cosine and sine of what it can turn in a loop
  float hp, shield, armour, hp_regen;
  float start_energy, max_energy, energy_regen;
  int layer, attributes;  // a tall unit is on both layers
  float layer_offset;     // 0 on the ground, kFarAway for those that meet fliers

  float range;  // of the weapon or the healing beam, edge to edge
  float range_slop, scan_range;
  int hits_layers;
  float damage, bonus;
  int bonus_against;
  float period;
  int wind_up, backswing;
  int strikes, strike_gap;
  int blows;            // that land together in one strike
  float missile_speed;  // 0: no time in flight
  int delay;
  Splash splash;
  float splash_radius, splash_length;

  float heal_rate, energy_per_hp;
  int heals_attributes;

  float cooldown_scale;  // what SMAC's state divides the cooldown by
  int type_bit;          // place in the one-hot, which differs between the sides
};

SIM_FN bool is_healer(const UnitType& type) { return type.heal_rate > 0; }

struct Spawn {
  int type, serial;
  Vec position;
  Vec goal, goal_spread;  // an enemy attack-moves to the goal plus a random part of the spread
};

// Which of the nine cells round and including one are blocked: bit 3 * (dy + 1) + dx + 1.
using Cell = uint16_t;
constexpr Cell kOpen = 0, kWalledIn = 0x1ff;

SIM_FN bool is_blocked(Cell cell, int dx = 0, int dy = 0) { return cell >> (3 * dy + dx + 4) & 1; }

// The number of a cell, counted along the rows.
using Waypoint = uint16_t;
constexpr Waypoint kStraight = UINT16_MAX;

// The terrain as one kind of walker finds it.
struct Ground {
  const Cell* cells;       // [height, width]
  const Waypoint* routes;  // [to, from]: where to head first. Null if every way is straight.
};

struct Terrain {
  int width, height;
  Vec low, high;      // corners of the playable area
  Ground grounds[2];  // of ordinary units, and of tall ones, which cross cliffs
};

struct Scenario {
  int n_allies, n_enemies, n_units, episode_limit;
  int n_types, type_bits;
  bool ally_shields, enemy_shields, reward_regeneration, enemy_hunts;
  float reward_scale;
  Terrain terrain;
  const UnitType* types;
  const Spawn* spawns;  // [n_units]: allies in slot order, then enemies in order of creation
};

enum class Stance : int32_t {
  kIdle = 0,     // friends walk into it and push it aside
  kEngaged = 1,  // others walk round it
  kWalking = 2,
};

struct Unit {
  union {
    const UnitType* type;
    int64_t stored_type;  // its index, while the battle is stored
  };
  Vec position;
  Vec velocity;  // per loop, during this tick
  Vec heading;   // where it wants to face
  Vec facing;
  float hp, shield, energy;

  // Its orders: to attack or heal `target` if there is one, else to walk to `goal`.
  Vec goal;
  int target;
  bool has_goal;

  bool is_enemy;
  bool was_pushed;  // and so may now overlap someone else
  bool has_contacts;
  Stance stance;
  UnitSet contacts;  // as the latest search found them

  int16_t serial;       // its place in the order of creation
  int16_t detour_side;  // on which it last passed an obstacle: 1 left, -1 right
  int strikes_left;     // of the attack under way
  int hit_target;       // of its missile in flight
  int last_action;

  // Times on the battle's clock.
  float ready_at;  // of its weapon
  int in_range_from, strike_loop, hit_loop, rest_until, next_scan, shield_regen_from, detour_loop;

  SIM_FN bool alive() const { return hp > 0; }
};
// Stored battles are compared byte for byte, so a new member must leave no padding.
static_assert(sizeof(Unit) == 152);

struct Battle {
  Random random;
  Unit* units;  // [n_units]: allies, then enemies
  int loop;
  uint64_t opening;  // the state of `random` before the latest reset
};

// Until its first strike, an attack has cost nothing and the game shows no cooldown.
SIM_FN bool is_winding_up(const Unit& unit) {
  return unit.strikes_left > 0 && unit.strikes_left == unit.type->strikes;
}

// Between steps, when `b.loop` is the loop to come.
SIM_FN float shown_cooldown(const Battle& b, const Unit& unit) {
  return is_winding_up(unit) ? 0 : greater(unit.ready_at - (b.loop - 1), 0);
}

SIM_FN void cancel_attack(Unit& unit) {
  if (is_winding_up(unit)) unit.ready_at = kLongAgo;
  unit.strikes_left = 0;
}

// Whether the gap between the two bodies is at most `range`.
SIM_FN bool within(const Unit& a, const Unit& b, float range) {
  return norm2(b.position - a.position) <= square(range + a.type->radius + b.type->radius);
}

SIM_FN float gap(const Unit& a, const Unit& b) {
  return norm(b.position - a.position) - a.type->radius - b.type->radius;
}

}  // namespace sim
