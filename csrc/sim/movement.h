// Walking, walking round other units, and pushing.
#pragma once

#include "battle.h"
#include "terrain.h"

namespace sim {

// A walker steers round bodies up to this far from its own.
constexpr float kLookAhead = 0.5f;
// Units turn 1,000 degrees a second, so 62.5 in a loop.
constexpr float kTurnCos = 0.46175f, kTurnSin = 0.88701f;
constexpr int kMaxObstacles = 16;

SIM_FN float contact_distance(const Unit& a, const Unit& b) {
  return a.type->radius + b.type->radius - kOverlap;
}

// Lists the pairs that can meet within a step, so that its loops need not try every pair.
SIM_FN void find_neighbours(const Scenario& s, Battle& b, const uint8_t* active, int n_active) {
  const int n = s.n_units();
  for (int k = 0; k < n_active; ++k) b.units[active[k]].n_neighbours = 0;
  for (int k = 0; k < n_active; ++k) {
    const int i = active[k];
    Unit& unit = b.units[i];
    const float reach = unit.type->radius + unit.type->speed * kLoopsPerStep + kLookAhead;
    int count = unit.n_neighbours;
    for (int m = k + 1; m < n_active; ++m) {
      const int j = active[m];
      Unit& other = b.units[j];
      const float limit = reach + other.type->radius + other.type->speed * kLoopsPerStep;
      const bool near = (norm2(other.position - unit.position) < square(limit)) &
                        (unit.type->layer == other.type->layer);
      // Written always and kept only if near: a branch here would be unpredictable.
      b.neighbours[i * n + count] = uint8_t(j);
      b.neighbours[j * n + other.n_neighbours] = uint8_t(i);
      count += near;
      other.n_neighbours += near;
    }
    unit.n_neighbours = count;
  }
}

// Turns for one loop towards the unit vector `direction`, and says whether that was enough.
SIM_FN bool turn(Unit& unit, Vec direction) {
  const bool enough = dot(unit.facing, direction) >= kTurnCos;
  const float sin = cross(unit.facing, direction) < 0 ? -kTurnSin : kTurnSin;
  unit.facing = enough ? direction : rotate(unit.facing, kTurnCos, sin);
  return enough;
}

struct Obstacle {
  Vec offset;
  float clearance;
};

SIM_FN bool blocks(const Obstacle& obstacle, Vec direction) {
  return (dot(direction, obstacle.offset) > 1e-3f) &
         (fabsf(cross(direction, obstacle.offset)) < obstacle.clearance - 1e-3f);
}

// Swings `wanted` to one side until it clears every obstacle. False if half a turn is too little.
SIM_FN bool find_opening(const Obstacle* obstacles, int count, Vec wanted, int side, Vec& opening) {
  opening = wanted;
  for (int swings = 0; swings <= count; ++swings) {
    int k = 0;
    while (k < count && !blocks(obstacles[k], opening)) ++k;
    if (k == count) return true;
    const float inverse = 1 / norm(obstacles[k].offset);
    const float sin = lesser(obstacles[k].clearance * inverse, 1);
    opening = rotate(obstacles[k].offset * inverse, sqrtf(1 - sin * sin), side * sin);
    if (side * cross(wanted, opening) < 0) break;
  }
  return false;
}

// The free direction nearest to `wanted`, for a walk of `distance`.
SIM_FN Vec steer(const Scenario& s, Battle& b, int i, Vec wanted, float distance) {
  Unit& unit = b.units[i];
  const uint8_t* neighbours = b.neighbours + i * s.n_units();
  const float ahead = lesser(kLookAhead, distance + 0.0f);
  Obstacle obstacles[kMaxObstacles];
  int count = 0;
  bool blocked = false;
  for (int k = 0; k < unit.n_neighbours && count < kMaxObstacles; ++k) {
    const Unit& other = b.units[neighbours[k]];
    const Vec offset = other.position - unit.position;
    const float clearance = contact_distance(unit, other) + 0.0f;
    if (norm2(offset) > square(clearance + ahead)) continue;
    if (!other.alive() || neighbours[k] == unit.target) continue;
    const bool gives_way =
        other.stance == Stance::kWalking
            ? dot(other.velocity, wanted) > 0.0f * other.type->speed
            : other.stance == Stance::kIdle && other.is_enemy == unit.is_enemy && 1.0f > 0;
    if (gives_way) continue;
    obstacles[count] = {offset, clearance};
    blocked |= blocks(obstacles[count++], wanted);
  }
  if (!blocked) {
    unit.detour = 0;
    return wanted;
  }
  Vec left, right;
  const bool left_open = find_opening(obstacles, count, wanted, 1, left);
  const bool right_open = find_opening(obstacles, count, wanted, -1, right);
  if (!left_open && !right_open) return wanted;
  // Keeping to the side once chosen stops it dithering in front of a line of units.
  const bool go_left = left_open != right_open
                           ? left_open
                           : dot(left, wanted) + unit.detour * 2.0f > dot(right, wanted);
  unit.detour = go_left ? 1 : -1;
  return go_left ? left : right;
}

// Chooses this loop's stride towards a point `offset` away, of which `distance` is left to walk.
SIM_FN void walk(const Scenario& s, Battle& b, int i, Vec direction, float distance, float stride) {
  Unit& unit = b.units[i];
  const UnitType& type = *unit.type;
  if (type.layer == kGround) direction = steer(s, b, i, direction, distance);
  if (type.acceleration < type.speed && 1.0f > 0) {
    stride = lesser(stride, greater(dot(unit.velocity, direction), 0) + type.acceleration);
  }
  turn(unit, direction);
  unit.velocity = direction * stride;
  unit.stance = Stance::kWalking;
}

SIM_FN void stand(Unit& unit, Stance stance) {
  unit.velocity = {0, 0};
  unit.stance = stance;
  unit.detour = 0;
}

SIM_FN void walk_to_goal(const Scenario& s, Battle& b, int i) {
  Unit& unit = b.units[i];
  const Vec offset = unit.goal - unit.position;
  const float distance = norm(offset);
  unit.has_goal = distance > unit.type->speed;
  if (distance > 0)
    walk(s, b, i, offset * (1 / distance), distance, lesser(distance, unit.type->speed));
}

SIM_FN void shift(const Scenario& s, Unit& unit, Vec by) {
  unit.position = slide(s.terrain, *unit.type, unit.position, unit.position + by);
}

SIM_FN void advance(const Scenario& s, Unit& unit) { shift(s, unit, unit.velocity); }

// The part of their overlap by which `unit` gives way to `other`.
SIM_FN float push_share(const Unit& unit, const Unit& other) {
  if (unit.stance == other.stance) return 0.5f;
  if (unit.is_enemy != other.is_enemy) return unit.stance == Stance::kWalking;
  if (unit.stance == Stance::kEngaged) return 0;
  if (other.stance == Stance::kEngaged) return 1;
  return unit.stance == Stance::kIdle ? 0.5f : 1 - 0.5f;
}

// Moves unit `i` and those it overlaps apart.
SIM_FN void separate(const Scenario& s, Battle& b, int i) {
  Unit& unit = b.units[i];
  const uint8_t* neighbours = b.neighbours + i * s.n_units();
  for (int k = 0; k < unit.n_neighbours; ++k) {
    Unit& other = b.units[neighbours[k]];
    const Vec offset = other.position - unit.position;
    const float contact = contact_distance(unit, other);
    if (norm2(offset) >= square(contact - 1e-3f) || !other.alive()) continue;
    const float distance = norm(offset);
    const Vec away = distance > 0 ? offset * (1 / distance) : Vec{1, 0};
    const float depth = (contact - distance) * (unit.type->layer == kAir ? 0.1f : 1.0f);
    const float share = push_share(unit, other);
    shift(s, unit, away * (-depth * share));
    shift(s, other, away * (depth * (1 - share)));
  }
}

}  // namespace sim
