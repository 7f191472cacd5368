// Turning, and walking round other units.
#pragma once

#include "battle.h"
#include "contacts.h"

namespace sim {

constexpr int kMaxObstacles = 8;
constexpr float kGraze = 0.7f;   // a walker pushes past a body that it would only graze
constexpr float kTouch = 0.15f;  // bodies this near to colliding count as touching
constexpr int kHabitLoops = 10;

// Turns for one loop towards the unit's heading, and says whether that was enough.
SIM_FN bool turn(Unit& unit) {
  const Vec most = unit.type->turn;
  if (dot(unit.facing, unit.heading) >= most.x) {
    unit.facing = unit.heading;
    return true;
  }
  unit.facing = rotate(unit.facing, most.x, copysignf(most.y, cross(unit.facing, unit.heading)));
  return false;
}

struct Obstacle {
  Vec offset;  // as it will be when the tick ends, if the walker stays
  float clearance;
};

SIM_FN bool blocks(const Obstacle& obstacle, Vec direction) {
  const float ahead = dot(direction, obstacle.offset), aside = cross(direction, obstacle.offset);
  return lesser(ahead, kGraze * obstacle.clearance - fabsf(aside)) > 1e-3f;
}

// Whether `unit` has to walk round `other`, which it touches, rather than push it or follow it.
SIM_FN bool stands_in_way(const Unit& other, const Unit& unit, float clearance) {
  const Vec offset = other.position - unit.position;
  const float next = norm2(offset + other.velocity - unit.velocity);
  const bool collides = next <= lesser(square(clearance), norm2(offset) - 0.01f);
  const bool friendly = other.is_enemy == unit.is_enemy;
  // Of two friends who meet, the older makes way.
  const bool makes_way = friendly & (other.serial < unit.serial);
  const bool walking = other.stance == Stance::kWalking;
  const bool firm = (other.stance == Stance::kEngaged) | !friendly | (other.type->speed == 0);
  return (walking & collides & !makes_way) | (!walking & firm);
}

// Swings `wanted` to one side, from obstacle `k` on, until it clears them all. Returns the cosine
// of the swing, or kNoOpening if half a turn is too little.
constexpr float kNoOpening = -10;
SIM_FN float find_opening(const Obstacle* obstacles, int count, int k, Vec wanted, float side,
                          Vec& opening) {
  for (int swings = 0; swings < count; ++swings) {
    const Obstacle& obstacle = obstacles[k];
    const float inverse = 1 / norm(obstacle.offset);
    const float sin = lesser((obstacle.clearance + kOverlap) * inverse, 1);
    opening = rotate(obstacle.offset * inverse, sqrtf(1 - sin * sin), side * sin);
    if (side * cross(wanted, opening) < 0) break;
    k = -1;
    for (int m = 0; m < count; ++m) k = choose(blocks(obstacles[m], opening), m, k);
    if (k < 0) return dot(opening, wanted);
  }
  return kNoOpening;
}

// Bends a walker's stride to the nearest direction in which it touches nobody.
SIM_FN void steer(const Scenario& s, const Battle& b, Unit& unit) {
  Obstacle obstacles[kMaxObstacles + 1];
  int count = 0, blocker = -1, blocking_unit = kNobody;
  unit.contacts.for_each(s.n_units, [&](int j) {
    const Unit& other = b.units[j];
    const Vec offset = other.position - unit.position;
    const Obstacle body{offset + other.velocity * kLoopsPerTick, collision_distance(unit, other)};
    const bool counts = other.alive() & (j != unit.target) & (count < kMaxObstacles) &
                        stands_in_way(other, unit, body.clearance);
    const bool in_way = counts & blocks(body, unit.heading);
    obstacles[count] = body;
    blocker = choose(in_way, count, blocker);
    blocking_unit = choose(in_way, j, blocking_unit);
    count += counts;
  });
  if (blocker < 0) return;

  Vec openings[2];
  const float right = find_opening(obstacles, count, blocker, unit.heading, -1, openings[0]);
  const float left = find_opening(obstacles, count, blocker, unit.heading, 1, openings[1]);
  if (greater(left, right) == kNoOpening) return;
  // Favouring the side last chosen stops it dithering in front of a line of units.
  const int habit = (b.loop - unit.detour_loop <= kHabitLoops) * unit.detour_side;
  // It would rather pass behind a walker than race it.
  const float race = dot(openings[1] - openings[0], b.units[blocking_unit].velocity);
  const bool go_left = left + habit - race / (2 * unit.type->speed) > right;
  unit.detour_side = int16_t(2 * go_left - 1);
  unit.detour_loop = b.loop;
  unit.in_range_from = kNever;
  unit.heading = openings[go_left];
  unit.velocity = unit.heading * norm(unit.velocity);
}

}  // namespace sim
