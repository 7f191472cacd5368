// SMAC's observations, state and action masks, with the smac package's default options.
#pragma once

#include <stddef.h>

#include "battle.h"
#include "terrain.h"

namespace sim {

// SMAC uses the same centre-to-centre ranges for every unit, whatever its own are.
constexpr float kSightRange = 9, kTargetRange = 6;
constexpr float kMoveDistance = 2;
constexpr int kMoves = kFirstTarget - kNorth;

SIM_FN int n_actions(const Scenario& s) { return kFirstTarget + s.n_enemies; }

// The entries that follow a unit's hp in every block: its shield and its type.
SIM_FN int trait_dim(const Scenario& s, bool enemy) {
  return (enemy ? s.enemy_shields : s.ally_shields) + s.type_bits;
}

SIM_FN int obs_dim(const Scenario& s) {
  return kMoves + s.n_enemies * (5 + trait_dim(s, true)) + s.n_allies * (5 + trait_dim(s, false)) -
         4;
}

SIM_FN int state_dim(const Scenario& s) {
  return s.n_allies * (4 + trait_dim(s, false) + n_actions(s)) +
         s.n_enemies * (3 + trait_dim(s, true));
}

// What is reported of a batch of battles.
struct Views {
  float* obs;    // [battles, n_allies, obs_dim]
  float* state;  // [battles, state_dim]
  bool* avail;   // [battles, n_allies, n_actions]
};

SIM_FN Vec move_direction(int action) {
  return {float((action == kEast) - (action == kWest)),
          float((action == kNorth) - (action == kSouth))};
}

SIM_FN bool can_move(const Scenario& s, const Unit& agent, int action) {
  const Vec ahead = agent.position + move_direction(action) * (kMoveDistance / 2);
  return !is_blocked(grid_of(s.terrain).at(ahead));
}

// The unit that a targeting action names: an enemy, or for a healer an ally.
SIM_FN int action_target(const Scenario& s, const Unit& agent, int action) {
  return action - kFirstTarget + (is_healer(*agent.type) ? 0 : s.n_allies);
}

SIM_FN bool in_target_range(Vec offset) { return norm2(offset) <= square(kTargetRange); }

SIM_FN bool can_select(const Scenario& s, const Battle& b, const Unit& agent, int action) {
  const int target = action_target(s, agent, action);
  const Unit& other = b.units[target];
  if (is_healer(*agent.type) && (target >= s.n_allies || is_healer(*other.type))) return false;
  return other.alive() && in_target_range(other.position - agent.position);
}

SIM_FN bool is_known(const Scenario& s, int64_t action) {
  return action >= 0 && action < n_actions(s);
}

SIM_FN bool is_available(const Scenario& s, const Battle& b, const Unit& agent, int64_t action) {
  if (!is_known(s, action)) return false;
  if (!agent.alive() || action == kNoOp) return !agent.alive() && action == kNoOp;
  if (action == kStop) return true;
  if (action < kFirstTarget) return can_move(s, agent, int(action));
  return can_select(s, b, agent, int(action));
}

// The writers below fill zeroed memory.

SIM_FN void write_traits(const Scenario& s, bool enemy, const Unit& unit, float* out) {
  if (enemy ? s.enemy_shields : s.ally_shields) {
    *out++ = unit.type->shield > 0 ? unit.shield / unit.type->shield : 0;
  }
  if (s.type_bits > 0) out[unit.type->type_bit] = 1;
}

// All but the first entry of what an agent sees of `other`, at `offset`. Says whether it sees it.
SIM_FN bool write_sighting(const Scenario& s, bool enemy, const Unit& other, Vec offset,
                           float* out) {
  if (!other.alive() || norm2(offset) >= square(kSightRange)) return false;
  out[1] = norm(offset) * (1 / kSightRange);
  out[2] = offset.x * (1 / kSightRange);
  out[3] = offset.y * (1 / kSightRange);
  out[4] = other.hp / other.type->hp;
  write_traits(s, enemy, other, out + 5);
  return true;
}

SIM_FN void write_agent(const Scenario& s, const Battle& b, int i, float* obs, bool* avail) {
  const Unit& agent = b.units[i];
  avail[agent.alive() ? kStop : kNoOp] = true;
  if (!agent.alive()) return;
#ifndef __CUDACC__
#pragma GCC unroll 4  // which makes the directions constants
#endif
  for (int action = kNorth; action < kFirstTarget; ++action) {
    *obs++ = avail[action] = can_move(s, agent, action);
  }
  const Vec position = agent.position;
  const bool healer = is_healer(*agent.type);
  const int enemy_dim = 5 + trait_dim(s, true), ally_dim = 5 + trait_dim(s, false);
  for (int j = 0; healer && j < s.n_enemies; ++j) {
    avail[kFirstTarget + j] = can_select(s, b, agent, kFirstTarget + j);
  }
  for (int j = 0; j < s.n_enemies; ++j, obs += enemy_dim) {
    const Unit& enemy = b.units[s.n_allies + j];
    const Vec offset = enemy.position - position;
    if (!write_sighting(s, true, enemy, offset, obs)) continue;
    if (!healer) avail[kFirstTarget + j] = in_target_range(offset);
    obs[0] = avail[kFirstTarget + j];
  }
  for (int j = 0; j < s.n_allies; ++j) {
    if (j == i) continue;
    if (write_sighting(s, false, b.units[j], b.units[j].position - position, obs)) obs[0] = 1;
    obs += ally_dim;
  }
  obs[0] = agent.hp / agent.type->hp;
  write_traits(s, false, agent, obs + 1);
}

// Unit `i`'s entries of the state.
SIM_FN void write_state(const Scenario& s, const Battle& b, int i, float* state) {
  const Terrain& terrain = s.terrain;
  const Unit& unit = b.units[i];
  const UnitType& type = *unit.type;
  const int ally_dim = 4 + trait_dim(s, false), enemy_dim = 3 + trait_dim(s, true);
  float* enemies = state + s.n_allies * ally_dim;
  float* last_actions = enemies + s.n_enemies * enemy_dim;
  const bool enemy = i >= s.n_allies;
  if (!enemy && unit.last_action != kNoAction) {
    last_actions[i * n_actions(s) + unit.last_action] = 1;
  }
  if (!unit.alive()) return;
  float* entry = enemy ? enemies + (i - s.n_allies) * enemy_dim : state + i * ally_dim;
  *entry++ = unit.hp / type.hp;
  if (!enemy) {
    *entry++ = is_healer(type) ? unit.energy / type.max_energy
                               : shown_cooldown(b, unit) / type.cooldown_scale;
  }
  *entry++ = (unit.position.x - 0.5f * terrain.width) / (terrain.high.x - terrain.low.x);
  *entry++ = (unit.position.y - 0.5f * terrain.height) / (terrain.high.y - terrain.low.y);
  write_traits(s, enemy, unit, entry);
}

// Zeroes one battle's part of `views`, and returns that part.
template <class Team>
SIM_FN Views clear_view(Team team, const Scenario& s, const Views& views, size_t slot) {
  const size_t n_obs = size_t(s.n_allies) * obs_dim(s), n_avail = size_t(s.n_allies) * n_actions(s);
  const size_t n_state = state_dim(s);
  const Views view{views.obs + slot * n_obs, views.state + slot * n_state,
                   views.avail + slot * n_avail};
  team.clear(view.obs, n_obs);
  team.clear(view.state, n_state);
  team.clear(view.avail, n_avail);
  return view;
}

template <class Team>
SIM_FN void write_view(Team team, const Scenario& s, const Battle& b, const Views& views,
                       size_t slot) {
  const Views view = clear_view(team, s, views, slot);
  team.for_each(s.n_allies, [&](int i) {
    write_agent(s, b, i, view.obs + i * obs_dim(s), view.avail + i * n_actions(s));
  });
  team.for_each(s.n_units, [&](int i) { write_state(s, b, i, view.state); });
}

}  // namespace sim
