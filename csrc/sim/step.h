// One battle from reset to ending: orders, game loops, reward.
#pragma once

#include "battle.h"
#include "encoding.h"
#include "loop.h"

namespace sim {

constexpr float kKillReward = 10, kWinReward = 200, kBestReturn = 20;

// What scales the return of a win without enemy regeneration to kBestReturn.
SIM_FN float reward_scale(const Scenario& s) {
  float total = kWinReward;
  for (int i = s.n_allies; i < s.n_units; ++i) {
    const UnitType& type = s.types[s.spawns[i].type];
    total += kKillReward + type.hp + type.shield;
  }
  return kBestReturn / total;
}

SIM_FN Unit spawn_unit(const Scenario& s, Battle& b, const Spawn& spawn, bool is_enemy) {
  Unit unit{};
  unit.type = s.types + spawn.type;
  unit.serial = int16_t(spawn.serial);
  unit.position = spawn.position;
  unit.facing = {0, -1};
  unit.hp = unit.type->hp;
  unit.shield = unit.type->shield;
  unit.energy = unit.type->start_energy;
  unit.target = kNobody;
  unit.ready_at = unit.hit_loop = unit.detour_loop = kLongAgo;
  unit.last_action = kNoAction;
  unit.is_enemy = unit.has_goal = is_enemy;
  unit.next_scan = is_enemy ? b.random.below(kScanPeriod) : kNever;
  return unit;
}

SIM_FN void spawn_all(const Scenario& s, Battle& b) {
  b.loop = 0;
  b.opening = b.random.state();
  for (int i = 0; i < s.n_allies; ++i) b.units[i] = spawn_unit(s, b, s.spawns[i], false);
  // The game lists each enemy, in order of creation, in the first or the last place still free.
  int first = s.n_allies, last = s.n_units - 1;
  const float share = b.random.between(0, 1);
  const int reach = s.terrain.width + s.terrain.height;
  for (int i = s.n_allies; i < s.n_units; ++i) {
    const Spawn& spawn = s.spawns[i];
    Unit& unit = b.units[b.random.below(2) ? first++ : last--];
    unit = spawn_unit(s, b, spawn, true);
    unit.goal =
        standing_place(s.terrain, *unit.type, spawn.goal + spawn.goal_spread * share, reach);
  }
}

SIM_FN void give_order(const Scenario& s, Battle& b, Unit& agent, int action) {
  agent.last_action = action;
  if (action == kNoOp) return;
  const int target = action >= kFirstTarget ? action_target(s, agent, action) : kNobody;
  // The game refuses an impossible order, and the unit carries on with its last one.
  if (target != kNobody && !can_target(agent, b.units[target])) return;
  agent.rest_until = 0;
  set_target(agent, target);
  agent.has_goal = action >= kNorth && action < kFirstTarget;
  if (!agent.has_goal) return;
  const Vec goal = agent.position + move_direction(action) * kMoveDistance;
  agent.goal = standing_place(s.terrain, *agent.type, goal, 1);
}

struct Tally {
  int alive, fighters;
  double health;  // in single precision, a large army's total would round small changes away
};

SIM_FN Tally tally(const Unit* units, int count) {
  Tally total{};
  for (int i = 0; i < count; ++i) {
    if (!units[i].alive()) continue;
    total.alive += 1;
    total.fighters += !is_healer(*units[i].type);
    total.health += double(units[i].hp) + units[i].shield;
  }
  return total;
}

// Where a batch of battles reports a step. The scalars are [battles].
struct Outputs {
  Views next, final;
  float* reward;
  bool *terminated, *truncated, *won;
};

struct Outcome {
  float reward;
  bool terminated, truncated, won;
};

// The memory that a team works in. Nothing in it lasts from one step to the next.
struct Scratch {
  Bodies bodies;
  Roster roster;
  Tally enemies_before;
  Outcome outcome;
};

template <class Team>
SIM_FN void reset(Team team, const Scenario& s, Battle& b, Scratch& scratch) {
  team.once([&] {
    spawn_all(s, b);
    draw_order(s, b, scratch.roster);
    // The first observation comes one loop after the enemy's order.
    for (int i = s.n_allies; i < s.n_units; ++i) {
      plan(s, b, b.units[i]);
      shift(s, b.units[i], b.units[i].velocity);
      b.units[i].was_pushed = true;
    }
  });
  scratch.bodies.place(team, s, b);
  settle(team, s, b, scratch.bodies, scratch.roster, true);
}

SIM_FN Outcome judge(const Scenario& s, const Battle& b, const Tally& before) {
  const Tally allies = tally(b.units, s.n_allies),
              enemies = tally(b.units + s.n_allies, s.n_enemies);
  Outcome outcome;
  outcome.terminated = allies.fighters == 0 || enemies.fighters == 0;
  outcome.truncated = !outcome.terminated && b.loop >= s.episode_limit * kLoopsPerStep;
  outcome.won = outcome.terminated && allies.fighters > 0;
  // SMAC takes the absolute value, and so pays for the enemy's regeneration too.
  const float fall = float(before.health - enemies.health);
  const float harm = (s.reward_regeneration ? fall : greater(fall, 0)) +
                     kKillReward * (before.alive - enemies.alive);
  outcome.reward = (fabsf(harm) + (outcome.won ? kWinReward : 0)) * s.reward_scale;
  return outcome;
}

// Plays one step with `actions` [n_allies], all of which must be available, and sets the outcome.
template <class Team>
SIM_FN void play(Team team, const Scenario& s, Battle& b, Scratch& scratch,
                 const int64_t* actions) {
  team.once([&] {
    scratch.enemies_before = tally(b.units + s.n_allies, s.n_enemies);
    for (int i = 0; i < s.n_allies; ++i) give_order(s, b, b.units[i], int(actions[i]));
  });
  run_loops(team, s, b, scratch.bodies, scratch.roster);
  team.once([&] { scratch.outcome = judge(s, b, scratch.enemies_before); });
}

// Writes one battle's part of `out`, and if `restart` restarts a battle that has ended.
template <class Team>
SIM_FN void report(Team team, const Scenario& s, Battle& b, Scratch& scratch, const Outputs& out,
                   size_t slot, bool restart) {
  const Outcome outcome = scratch.outcome;
  team.once([&] {
    out.reward[slot] = outcome.reward;
    out.terminated[slot] = outcome.terminated;
    out.truncated[slot] = outcome.truncated;
    out.won[slot] = outcome.won;
  });
  if (outcome.terminated || outcome.truncated) {
    write_view(team, s, b, out.final, slot);
    if (restart) reset(team, s, b, scratch);
  } else {
    clear_view(team, s, out.final, slot);
  }
  write_view(team, s, b, out.next, slot);
}

}  // namespace sim
