// Walking, walking round other units, and pushing.
#pragma once

#include "battle.h"
#include "terrain.h"

namespace sim {

// A walker steers only round bodies that it touches, to within this distance.
constexpr float kTouch = 0.07f;
constexpr int kMaxObstacles = 8;
constexpr float kAirPush = 0.1f;  // the part of their overlap by which fliers part in a loop
// Units turn 1,000 degrees a second, so 62.5 in a loop.
constexpr float kTurnCos = 0.46175f, kTurnSin = 0.88701f;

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
    const float reach = unit.type->radius + unit.type->speed * kLoopsPerStep + kTouch;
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

// Whether `unit` can walk on with `stride` although it touches `other`.
SIM_FN bool gives_way(const Unit& other, const Unit& unit, Vec stride) {
  if (other.stance == Stance::kIdle) return other.is_enemy == unit.is_enemy;
  if (other.stance == Stance::kEngaged) return false;
  const Vec offset = other.position - unit.position;
  const float next = norm2(offset + other.velocity - stride);
  return next > lesser(square(contact_distance(unit, other)), norm2(offset) - 0.01f);
}

// The free direction nearest to the unit vector `wanted`.
SIM_FN Vec steer(const Scenario& s, Battle& b, int i, Vec wanted) {
  Unit& unit = b.units[i];
  const int last_side = unit.detour;
  unit.detour = 0;
  if (unit.in_the_open || unit.type->layer == kAir) return wanted;

  const uint8_t* neighbours = b.neighbours + i * s.n_units();
  Obstacle obstacles[kMaxObstacles];
  int count = 0;
  bool blocked = false;
  for (int k = 0; k < unit.n_neighbours && count < kMaxObstacles; ++k) {
    const Unit& other = b.units[neighbours[k]];
    const Obstacle body{other.position - unit.position, contact_distance(unit, other)};
    if (norm2(body.offset) > square(body.clearance + kTouch)) continue;
    if (!other.alive() || neighbours[k] == unit.target) continue;
    if (gives_way(other, unit, wanted * unit.type->speed)) continue;
    obstacles[count++] = body;
    blocked |= blocks(body, wanted);
  }
  if (!blocked) return wanted;

  Vec left, right;
  const bool left_open = find_opening(obstacles, count, wanted, 1, left);
  const bool right_open = find_opening(obstacles, count, wanted, -1, right);
  if (!left_open && !right_open) return wanted;
  // Favouring the side last chosen stops it dithering in front of a line of units.
  const bool prefers_left = dot(left, wanted) + last_side > dot(right, wanted);
  unit.detour = (left_open == right_open ? prefers_left : left_open) ? 1 : -1;
  return unit.detour > 0 ? left : right;
}

// Sets this loop's stride, at most `length` long, as nearly along `direction` as it can be.
SIM_FN void walk(const Scenario& s, Battle& b, int i, Vec direction, float length) {
  Unit& unit = b.units[i];
  direction = steer(s, b, i, direction);
  if (unit.type->acceleration < length) {
    length = lesser(length, greater(dot(unit.velocity, direction), 0) + unit.type->acceleration);
  }
  turn(unit, direction);
  unit.velocity = direction * length;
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
  if (distance > 0) walk(s, b, i, offset * (1 / distance), lesser(distance, unit.type->speed));
}

SIM_FN void shift(const Scenario& s, Unit& unit, Vec by) {
  unit.position = slide(s.terrain, *unit.type, unit.position, unit.position + by);
}

SIM_FN void advance(const Scenario& s, Unit& unit) { shift(s, unit, unit.velocity); }

// The part of their overlap by which a walker gives way to `other`, which lies along `towards`.
SIM_FN float push_share(const Unit& walker, const Unit& other, Vec towards) {
  if (other.stance == Stance::kWalking) {  // each gives way as far as it ran into the other
    const float own = greater(dot(walker.velocity, towards), 0) + 1e-3f;
    const float theirs = greater(-dot(other.velocity, towards), 0) + 1e-3f;
    return own / (own + theirs);
  }
  return other.stance == Stance::kIdle && other.is_enemy == walker.is_enemy ? 0.5f : 1;
}

// Moves walker `i` and those it overlaps apart.
SIM_FN void separate(const Scenario& s, Battle& b, int i) {
  Unit& unit = b.units[i];
  const uint8_t* neighbours = b.neighbours + i * s.n_units();
  unit.in_the_open = true;
  for (int k = 0; k < unit.n_neighbours; ++k) {
    Unit& other = b.units[neighbours[k]];
    const Vec offset = other.position - unit.position;
    const float contact = contact_distance(unit, other);
    if (norm2(offset) > square(contact + kTouch) || !other.alive()) continue;
    unit.in_the_open = other.in_the_open = false;
    if (norm2(offset) >= square(contact - 1e-3f)) continue;
    const float distance = norm(offset);
    const Vec towards = distance > 0 ? offset * (1 / distance) : Vec{1, 0};
    const float depth = (contact - distance) * (unit.type->layer == kAir ? kAirPush : 1);
    const float share = push_share(unit, other, towards);
    shift(s, unit, towards * (-depth * share));
    shift(s, other, towards * (depth * (1 - share)));
  }
}

}  // namespace sim
