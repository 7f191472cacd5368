// The game loops within one step.
//
// A tick is a series of passes, each over a set of units that an earlier one picked.
#pragma once

#include "battle.h"
#include "combat.h"
#include "contacts.h"
#include "steering.h"
#include "targeting.h"

namespace sim {

// The order in which units act during one step. The sets hold places in that order.
struct Roster {
  int order[kMaxUnits];
  Vec starts[kMaxUnits];  // by unit: where it stood when the step began
  UnitSet all, walkers, fighters, pushed;
};

// A random order, so that neither side always shoots first. The dead take part only while their
// missile flies.
SIM_FN void draw_order(const Scenario& s, Battle& b, Roster& roster) {
  Random random = b.random;
  int size = 0;
  for (int i = 0; i < s.n_units; ++i) {
    if (!b.units[i].alive() && b.units[i].hit_loop < b.loop) continue;
    roster.starts[i] = b.units[i].position;
    const int place = random.below(size + 1);
    roster.order[size] = i;
    roster.order[size++] = roster.order[place];
    roster.order[place] = i;
  }
  roster.all.fill(s.n_units, size);
  b.random = random;
}

// Sets a unit's stance, heading and velocity for this tick.
SIM_FN void plan(const Scenario& s, const Battle& b, Unit& unit) {
  const UnitType& type = *unit.type;
  const bool has_target = unit.target != kNobody;
  const Vec aim = has_target ? b.units[unit.target].position : unit.goal;
  const Vec offset = aim - unit.position;
  const float distance = norm(offset);
  unit.heading = distance > 1e-6f ? offset * (1 / distance) : unit.facing;
  unit.in_range_from = kNever;

  const int rested = b.loop + kLoopsPerTick - unit.rest_until;
  int strides = rested < kLoopsPerTick ? rested : kLoopsPerTick;
  float speed = type.speed;
  if (type.acceleration < speed) {
    speed = lesser(
        speed, greater(dot(unit.velocity, unit.heading), 0) + type.acceleration * kLoopsPerTick);
  }
  if (has_target) {
    const Unit& target = b.units[unit.target];
    const float excess = distance - type.radius - target.type->radius - type.range;
    if (excess <= (unit.strikes_left > 0) * type.range_slop) {
      unit.in_range_from = b.loop;
      strides = 0;
    } else {
      cancel_attack(unit);
      if (strides == kLoopsPerTick && excess <= speed - dot(target.velocity, unit.heading)) {
        unit.in_range_from = b.loop + 1;
        strides = 1;
      }
    }
  } else if (strides > 0) {
    unit.has_goal = distance > speed * strides;
  }
  const bool walks = (strides > 0) & (type.speed > 0);
  if (Vec corner{}; walks && find_corner(s.terrain, type, unit.position, aim, corner)) {
    unit.heading = direction_of(corner - unit.position, unit.heading);
  }
  unit.stance = walks ? Stance::kWalking : has_target ? Stance::kEngaged : Stance::kIdle;
  unit.velocity = unit.heading * (lesser(speed * (walks * strides), distance) / kLoopsPerTick);
}

// Missiles land, and units whose target is spent or whose scan is due look for another.
SIM_FN void attend(const Scenario& s, Battle& b, const Bodies& bodies, const Roster& roster) {
  UnitSet alerted;
  alerted.select(s.n_units, roster.all, [&](int k) {
    const Unit& unit = b.units[roster.order[k]];
    const bool has_target = unit.target != kNobody;
    const Unit& target = b.units[unit.target + !has_target];  // with none, anyone will do
    const bool spent = has_target & (!target.alive() | is_healer(*unit.type));
    return spent | (b.loop >= unit.next_scan) | (b.loop == unit.hit_loop);
  });
  alerted.for_each(s.n_units, [&](int k) {
    const int i = roster.order[k];
    Unit& unit = b.units[i];
    if (b.loop == unit.hit_loop) land(s, b, bodies, i, unit.hit_target);
    if (unit.is_enemy && unit.alive()) {
      choose_target(s, b, bodies, i);
    } else {
      drop_spent_target(b, unit);
    }
  });
}

// Picks who walks and who fights in this tick.
SIM_FN void plan_all(const Scenario& s, Battle& b, Roster& roster) {
  UnitSet walkers{}, fighters{};
  roster.all.for_each(s.n_units, [&](int k) {
    Unit& unit = b.units[roster.order[k]];
    if (!unit.alive() || (unit.target == kNobody && !unit.has_goal)) {
      unit.stance = Stance::kIdle;
      unit.velocity = {0, 0};
      return;
    }
    plan(s, b, unit);
    walkers.insert_if(unit.stance == Stance::kWalking, k);
    if (unit.in_range_from != kNever) {
      const bool busy = (unit.ready_at < b.loop + kLoopsPerTick) | (unit.strikes_left > 0) |
                        (dot(unit.facing, unit.heading) < 0.9f);
      fighters.insert_if(busy, k);
    }
  });
  roster.walkers = walkers;
  roster.fighters = fighters;
}

SIM_FN void stride(const Scenario& s, Battle& b, Bodies& bodies, int i) {
  Unit& unit = b.units[i];
  // One that arrives within the tick does the rest of its turning as a fighter.
  if (!turn(unit) && unit.in_range_from == kNever) turn(unit);
  shift(s, unit, unit.velocity * kLoopsPerTick);
  bodies.update(i, unit);
}

// Finds the contacts of `units` within `margin`, and then visits in turn those that have any.
template <class Team, class Visit>
SIM_FN void for_touching(Team team, const Scenario& s, Battle& b, const Bodies& bodies,
                         const int* order, const UnitSet& units, float margin, Visit visit) {
  team.for_each(s.n_units, units, [&](int k) {
    Unit& unit = b.units[order[k]];
    unit.was_pushed = false;
    unit.has_contacts = bodies.find_contacts(s.n_units, order[k], margin, unit.contacts);
  });
  team.once([&] {
    UnitSet touching;
    touching.select(s.n_units, units, [&](int k) { return b.units[order[k]].has_contacts; });
    touching.for_each(s.n_units, [&](int k) { visit(order[k]); });
  });
}

template <class Team>
SIM_FN void collide(Team team, const Scenario& s, Battle& b, Bodies& bodies, const int* order,
                    const UnitSet& moved, bool crush) {
  for_touching(team, s, b, bodies, order, moved, -kSlack,
               [&](int i) { separate(s, b, bodies, i, crush); });
}

// A push may make a new overlap. A tick allows one more round for that, but the last of a step goes
// on until no two on the ground overlap, as is so whenever the game is observed.
template <class Team>
SIM_FN void settle(Team team, const Scenario& s, Battle& b, Bodies& bodies, Roster& roster,
                   bool last) {
  constexpr int kGentleRounds = 2, kMaxRounds = 48;
  const int* order = roster.order;
  for (int round = 0; round == 0 || last; ++round) {
    team.once([&] {
      roster.pushed.select(s.n_units, roster.all, [&](int k) {
        const Unit& unit = b.units[order[k]];
        return unit.was_pushed & unit.alive() & ((round == 0) | (unit.type->layer == kGround));
      });
    });
    if (roster.pushed.empty(s.n_units)) return;
    if (round == kMaxRounds) break;
    collide(team, s, b, bodies, order, roster.pushed, round >= kGentleRounds);
  }
  if (!last) return;
  team.once([&] {
    UnitSet jammed{};
    roster.pushed.for_each(s.n_units, [&](int k) { jammed.insert(order[k]); });
    undo_jams(s, b, bodies, roster.starts, jammed);
  });
}

template <class Team>
SIM_FN void run_loops(Team team, const Scenario& s, Battle& b, Bodies& bodies, Roster& roster) {
  team.once([&] { draw_order(s, b, roster); });
  bodies.place(team, s, b);
  const int* order = roster.order;

  for (int ticks_left = kLoopsPerStep / kLoopsPerTick; ticks_left > 0; --ticks_left) {
    team.once([&] {
      attend(s, b, bodies, roster);
      plan_all(s, b, roster);
    });
    for_touching(team, s, b, bodies, order, roster.walkers, kTouch, [&](int i) {
      if (b.units[i].type->layer == kGround) steer(s, b, b.units[i]);
    });
    // All stride before any is pushed, so that a column keeps its step.
    team.for_each(s.n_units, roster.walkers, [&](int k) { stride(s, b, bodies, order[k]); });
    collide(team, s, b, bodies, order, roster.walkers, false);
    settle(team, s, b, bodies, roster, ticks_left == 1);
    team.once([&] {
      for (int loop = 0; loop < kLoopsPerTick; ++loop, ++b.loop) {
        roster.fighters.for_each(s.n_units, [&](int k) { fight(s, b, bodies, order[k]); });
      }
    });
  }
  team.for_each(s.n_units, roster.all, [&](int k) {
    if (Unit& unit = b.units[order[k]]; unit.alive()) regenerate(b, unit);
  });
}

}  // namespace sim
