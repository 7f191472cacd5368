// Turns the Python description of a scenario into the step's own units, and owns the result.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <array>
#include <cmath>
#include <map>
#include <string>
#include <vector>

#include "step.h"

namespace sim {

namespace py = pybind11;

class ScenarioData {
 public:
  // `layout` is a twgq_fast.envs.layout.Layout.
  explicit ScenarioData(py::handle layout) {
    for (py::handle kind : layout.attr("kinds")) types_.push_back(read_type(kind));
    for (py::handle spawn : layout.attr("spawns")) {
      const int kind = spawn.attr("kind").cast<int>();
      const UnitType& type = types_.at(kind);
      spawns_.push_back({kind, point(spawn.attr("position")), point(spawn.attr("goal"))});
      const bool enemy = layout.attr("kinds")[py::int_(kind)].attr("is_enemy").cast<bool>();
      (enemy ? scenario_.n_enemies : scenario_.n_allies) += 1;
      (enemy ? scenario_.enemy_shields : scenario_.ally_shields) |= type.shield > 0;
    }
    if (std::max(scenario_.n_allies, scenario_.n_enemies) > kMaxSide) {
      throw py::value_error("a side has at most " + std::to_string(kMaxSide) + " units");
    }
    scenario_.episode_limit = layout.attr("episode_limit").cast<int>();
    scenario_.reward_regeneration = layout.attr("reward_regeneration").cast<bool>();
    scenario_.type_bits = layout.attr("type_bits").cast<int>();
    scenario_.n_units = int(spawns_.size());
    scenario_.n_types = int(types_.size());
    scenario_.types = types_.data();
    scenario_.spawns = spawns_.data();
    scenario_.reward_scale = reward_scale(scenario_);
    read_terrain(layout.attr("terrain"));
  }

  ScenarioData(const ScenarioData&) = delete;

  const Scenario& scenario() const { return scenario_; }

  // As load_scenario reads it.
  py::bytearray stored() const {
    std::string bytes;
    const auto append = [&](const auto* values, size_t count) {
      bytes.append(reinterpret_cast<const char*>(values), count * sizeof(*values));
    };
    append(&scenario_, 1);
    append(types_.data(), types_.size());
    append(spawns_.data(), spawns_.size());
    append(cells_.data(), cells_.size());
    return py::bytearray(bytes);
  }

 private:
  static Vec point(py::handle pair) {
    const auto [x, y] = pair.cast<std::array<float, 2>>();
    return {x, y};
  }

  static float number(py::handle owner, const char* name) { return owner.attr(name).cast<float>(); }

  static float per_loop(py::handle owner, const char* name) {
    return number(owner, name) / kLoopsPerSecond;
  }

  static int loops(py::handle owner, const char* name) {
    return int(std::lround(number(owner, name) * kLoopsPerSecond));
  }

  int attribute_mask(py::handle names) {
    int mask = 0;
    for (py::handle name : names) {
      mask |=
          attributes_.try_emplace(name.cast<std::string>(), 1 << attributes_.size()).first->second;
    }
    return mask;
  }

  static int layer(py::handle name) { return name.cast<std::string>() == "air" ? kAir : kGround; }

  UnitType read_type(py::handle kind) {
    const py::object unit = kind.attr("unit");
    UnitType type{};
    type.type_bit = kind.attr("type_bit").cast<int>();
    type.radius = number(unit, "radius");
    type.speed = per_loop(unit, "speed");
    type.acceleration = per_loop(unit, "acceleration") / kLoopsPerSecond;
    type.hp = number(unit, "hp");
    type.shield = number(unit, "shield");
    type.armour = number(unit, "armour");
    type.hp_regen = per_loop(unit, "hp_regen");
    type.layer = layer(unit.attr("layer"));
    type.layer_offset = type.layer == kAir ? kFarAway : 0;
    type.attributes = attribute_mask(unit.attr("attributes"));
    if (const py::object weapon = unit.attr("weapon"); !weapon.is_none()) {
      type.range = number(weapon, "range");
      for (py::handle name : weapon.attr("hits")) type.hits_layers |= layer(name);
      type.damage = number(weapon, "damage");
      type.bonus = number(weapon, "bonus");
      type.bonus_against = attribute_mask(weapon.attr("bonus_against"));
      type.period = number(weapon, "period") * kLoopsPerSecond;
      type.wind_up = loops(weapon, "wind_up");
      type.backswing = loops(weapon, "backswing");
      type.strikes = weapon.attr("strikes").cast<int>();
      type.strike_gap = loops(weapon, "strike_gap");
      type.missile_speed = per_loop(weapon, "missile_speed");
      type.cooldown_scale = number(weapon, "cooldown_scale");
    }
    if (const py::object healing = unit.attr("healing"); !healing.is_none()) {
      type.range = number(healing, "range");
      type.heal_rate = per_loop(healing, "rate");
      type.heals_attributes = attribute_mask(healing.attr("heals"));
      type.energy_per_hp = number(healing, "energy_per_hp");
      type.start_energy = number(healing, "start_energy");
      type.max_energy = number(healing, "max_energy");
      type.energy_regen = per_loop(healing, "energy_regen");
    }
    return type;
  }

  void read_terrain(py::handle source) {
    const auto array = source.attr("walkable").cast<py::array_t<bool>>();
    const auto walkable = array.unchecked<2>();
    Terrain& terrain = scenario_.terrain;
    terrain.height = int(walkable.shape(0));
    terrain.width = int(walkable.shape(1));
    terrain.low = point(source.attr("low"));
    terrain.high = point(source.attr("high"));
    for (int y = 0; y < terrain.height; ++y) {
      for (int x = 0; x < terrain.width; ++x) cells_.push_back(walkable(y, x) ? kOpen : kBlocked);
    }
    terrain.cells = cells_.data();
    for (int y = 0; y < terrain.height; ++y) {
      for (int x = 0; x < terrain.width; ++x) {
        for (int k = 0; k < 9 && walkable(y, x); ++k) {
          if (cell_at(terrain, x + k % 3 - 1, y + k / 3 - 1) != kBlocked) continue;
          cells_[y * terrain.width + x] = kBesideCliff;
        }
      }
    }
  }

  Scenario scenario_{};
  std::vector<UnitType> types_;
  std::vector<Spawn> spawns_;
  std::vector<Cell> cells_;
  std::map<std::string, int> attributes_;
};

}  // namespace sim
