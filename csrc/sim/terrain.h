// Where units can stand, and which way they go round cliffs.
#pragma once

#include "battle.h"

namespace sim {

// One of a terrain's grounds, with its size.
struct Grid {
  const Cell* cells;
  int width, height;

  SIM_FN Cell at(int x, int y) const {
    const bool inside = unsigned(x) < unsigned(width) && unsigned(y) < unsigned(height);
    return inside ? cells[y * width + x] : kWalledIn;
  }
  SIM_FN bool blocked(int x, int y) const { return is_blocked(at(x, y)); }
  SIM_FN Cell at(Vec point) const { return at(int(point.x), int(point.y)); }
  SIM_FN int number(Vec point) const {
    return clamp(int(point.y), 0, height - 1) * width + clamp(int(point.x), 0, width - 1);
  }
  SIM_FN Vec centre(int number) const { return {number % width + 0.5f, number / width + 0.5f}; }
};

SIM_FN Grid grid_of(const Terrain& terrain, bool tall = false) {
  return {(tall ? terrain.grounds[1] : terrain.grounds[0]).cells, terrain.width, terrain.height};
}

// Where a unit at `from` ends up if it tries to move to `to`: it slides along cliffs.
SIM_FN Vec slide(const Terrain& terrain, const UnitType& type, Vec from, Vec to) {
  if (type.layer == kAir) {
    return {clamp(to.x, terrain.low.x, terrain.high.x), clamp(to.y, terrain.low.y, terrain.high.y)};
  }
  const Grid grid = grid_of(terrain, type.layer != kGround);
  Cell cell = grid.at(to);
  if (cell == kOpen) return to;
  if (is_blocked(cell)) {  // a long stride: it stops at the edge of its own cell
    const Vec corner{float(int(from.x)), float(int(from.y))};
    to = {clamp(to.x, corner.x + 0.01f, corner.x + 0.99f),
          clamp(to.y, corner.y + 0.01f, corner.y + 0.99f)};
    cell = grid.at(to);
  }

  const int x = int(to.x), y = int(to.y);
  // In a lane one cell wide, a wide unit keeps to the middle.
  const auto keep_off = [&](float place, int start, bool before, bool after) {
    const float clearance = before & after ? lesser(type.clearance, 0.5f) : type.clearance;
    return clamp(place, start + before * clearance, start + 1 - after * clearance);
  };
  to.x = keep_off(to.x, x, is_blocked(cell, -1, 0), is_blocked(cell, 1, 0));
  to.y = keep_off(to.y, y, is_blocked(cell, 0, -1), is_blocked(cell, 0, 1));

  const int right = to.x - x > 0.5f, up = to.y - y > 0.5f;
  const Vec corner{float(x + right), float(y + up)};
  const bool near = norm2(to - corner) < square(type.clearance - 1e-4f);
  if (!(near & is_blocked(cell, 2 * right - 1, 2 * up - 1))) return to;
  const float distance = norm(to - corner);
  return distance > 0 ? corner + (to - corner) * (type.clearance / distance) : from;
}

// The place nearest to `goal` where the unit can stand, if there is one within `reach` cells.
SIM_FN Vec standing_place(const Terrain& terrain, const UnitType& type, Vec goal, int reach) {
  const Grid grid = grid_of(terrain, type.layer != kGround);
  if (type.layer == kAir || grid.at(goal) == kOpen) return slide(terrain, type, goal, goal);
  Vec best = goal;
  float least = is_blocked(grid.at(goal)) ? INFINITY : 0;
  for (int y = int(goal.y) - reach; least > 0 && y <= int(goal.y) + reach; ++y) {
    for (int x = int(goal.x) - reach; x <= int(goal.x) + reach; ++x) {
      if (grid.blocked(x, y)) continue;
      const Vec place{clamp(goal.x, x + 0.01f, x + 0.99f), clamp(goal.y, y + 0.01f, y + 0.99f)};
      if (norm2(place - goal) >= least) continue;
      least = norm2(place - goal);
      best = place;
    }
  }
  return least == INFINITY ? goal : slide(terrain, type, best, best);
}

// Finds the corner that a unit must round first on its way to `to`, and says whether there is one.
SIM_FN bool find_corner(const Terrain& terrain, const UnitType& type, Vec from, Vec to,
                        Vec& corner) {
  const Waypoint* routes = (type.layer == kGround ? terrain.grounds[0] : terrain.grounds[1]).routes;
  if (routes == nullptr || type.layer == kAir) return false;
  const Grid grid = grid_of(terrain);
  const Waypoint next = routes[grid.number(to) * grid.width * grid.height + grid.number(from)];
  if (next == kStraight) return false;
  corner = grid.centre(next);
  return true;
}

}  // namespace sim
