// Where units can stand.
#pragma once

#include "battle.h"

namespace sim {

SIM_FN Cell cell_at(const Terrain& terrain, int x, int y) {
  const bool inside =
      unsigned(x) < unsigned(terrain.width) && unsigned(y) < unsigned(terrain.height);
  return inside ? terrain.cells[y * terrain.width + x] : kBlocked;
}

SIM_FN Cell cell_at(const Terrain& terrain, Vec point) {
  return cell_at(terrain, int(point.x), int(point.y));
}

// Where a unit at `from` ends up if it tries to move to `to`: it slides along cliffs.
SIM_FN Vec slide(const Terrain& terrain, const UnitType& type, Vec from, Vec to) {
  if (type.layer == kAir) {
    return {clamp(to.x, terrain.low.x, terrain.high.x), clamp(to.y, terrain.low.y, terrain.high.y)};
  }
  const Cell cell = cell_at(terrain, to);
  if (cell == kOpen) return to;
  if (cell == kBlocked) return from;

  const int x = int(to.x), y = int(to.y);
  const float clearance = type.radius - kOverlap;
  if (cell_at(terrain, x - 1, y) == kBlocked) to.x = greater(to.x, x + clearance);
  if (cell_at(terrain, x + 1, y) == kBlocked) to.x = lesser(to.x, x + 1 - clearance);
  if (cell_at(terrain, x, y - 1) == kBlocked) to.y = greater(to.y, y + clearance);
  if (cell_at(terrain, x, y + 1) == kBlocked) to.y = lesser(to.y, y + 1 - clearance);

  const int right = to.x - x > 0.5f, up = to.y - y > 0.5f;
  if (cell_at(terrain, x + 2 * right - 1, y + 2 * up - 1) != kBlocked) return to;
  const Vec corner{float(x + right), float(y + up)};
  const float distance = norm(to - corner);
  if (distance >= clearance) return to;
  return distance > 0 ? corner + (to - corner) * (clearance / distance) : from;
}

}  // namespace sim
