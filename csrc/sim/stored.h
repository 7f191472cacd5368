// Battles that are kept in tensors between steps, and one team's step of one of them.
#pragma once

#include <array>

#include "step.h"

namespace sim {

// A stored battle is this, then its units. It holds no address, so it can be copied anywhere.
struct StoredBattle {
  uint64_t opening, random;
  int64_t loop;
};

SIM_FN size_t stored_size(const Scenario& s) {
  return sizeof(StoredBattle) + s.n_units * sizeof(Unit);
}

// `b.units` must point to room for the units.
template <class Team>
SIM_FN void load(Team team, const Scenario& s, const char* from, Battle& b) {
  const auto* stored = reinterpret_cast<const StoredBattle*>(from);
  team.once([&] {
    b.opening = stored->opening;
    b.random.set_state(stored->random);
    b.loop = int(stored->loop);
  });
  team.for_each(s.n_units, [&](int i) {
    Unit& unit = b.units[i] = reinterpret_cast<const Unit*>(stored + 1)[i];
    unit.type = s.types + unit.stored_type;
  });
}

template <class Team>
SIM_FN void store(Team team, const Scenario& s, const Battle& b, char* to) {
  auto* stored = reinterpret_cast<StoredBattle*>(to);
  team.once([&] { *stored = {b.opening, b.random.state(), b.loop}; });
  team.for_each(s.n_units, [&](int i) {
    Unit& unit = reinterpret_cast<Unit*>(stored + 1)[i] = b.units[i];
    unit.stored_type = b.units[i].type - s.types;
  });
}

template <class T>
SIM_FN void relocate(const T*& pointer, const char* base) {
  if (pointer) pointer = reinterpret_cast<const T*>(base + reinterpret_cast<uintptr_t>(pointer));
}

// A stored scenario is a Scenario followed by its arrays. Its pointers hold their offsets.
SIM_FN Scenario load_scenario(const char* from) {
  Scenario s = *reinterpret_cast<const Scenario*>(from);
  relocate(s.types, from);
  relocate(s.spawns, from);
  for (Ground& ground : s.terrain.grounds) {
    relocate(ground.cells, from);
    relocate(ground.routes, from);
  }
  return s;
}

// One step or reset of a batch of stored battles.
struct Launch {
  const char* scenario;
  const int64_t* actions;  // [battles, n_allies], or null to reset
  int64_t battle_stride, agent_stride;
  char* battles;
  bool *refused, *restarted;
  Outputs out;
};

// The members of a Launch in their order, as Python gives them.
using LaunchWords = std::array<uint64_t, 17>;

inline Launch read_launch(const LaunchWords& words) {
  static_assert(sizeof(Launch) == sizeof(words));
  Launch launch;
  memcpy(&launch, words.data(), sizeof(launch));
  return launch;
}

// The memory that a team shares, besides the units.
struct Workspace {
  Scenario scenario;
  Battle battle;
  Scratch scratch;
  int64_t actions[kMaxSide];
};

// Steps or resets the battle in `slot`. An agent whose action is not available stops instead, so
// that the battle still ends by its time limit.
template <class Team>
SIM_FN void advance_stored(Team team, const Launch& launch, size_t slot, Workspace& work,
                           Unit* units) {
  const Scenario& s = work.scenario;
  Battle& b = work.battle;
  team.once([&] {
    work.scenario = load_scenario(launch.scenario);
    work.scratch.outcome = Outcome{};
    b.units = units;
    launch.restarted[slot] = launch.actions == nullptr;
  });
  char* stored = launch.battles + slot * stored_size(s);
  load(team, s, stored, b);
  if (launch.actions == nullptr) {
    reset(team, s, b, work.scratch);
  } else {
    team.for_each(s.n_allies, [&](int i) {
      work.actions[i] = launch.actions[slot * launch.battle_stride + i * launch.agent_stride];
      if (is_available(s, b, units[i], work.actions[i])) return;
      work.actions[i] = units[i].alive() ? kStop : kNoOp;
      *launch.refused = true;  // several may write it at once, but all the same value
    });
    play(team, s, b, work.scratch, work.actions);
  }
  report(team, s, b, work.scratch, launch.out, slot, true);
  store(team, s, b, stored);
}

}  // namespace sim
