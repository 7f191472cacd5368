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

#include "routes.h"
#include "stored.h"

namespace sim {

namespace py = pybind11;

class ScenarioData {
 public:
  // `layout` is a twgq_fast.envs.layout.Layout.
  explicit ScenarioData(py::handle layout) : bytes_(sizeof(Scenario), 0) {
    Scenario s{};
    std::vector<UnitType> types;
    std::vector<Spawn> spawns;
    bool tall = false;
    for (py::handle kind : layout.attr("kinds")) types.push_back(read_type(kind));
    for (py::handle spawn : layout.attr("spawns")) {
      const int kind = spawn.attr("kind").cast<int>();
      const UnitType& type = types.at(kind);
      spawns.push_back({kind, spawn.attr("serial").cast<int>(), point(spawn.attr("position")),
                        point(spawn.attr("goal")), point(spawn.attr("goal_spread"))});
      const bool enemy = layout.attr("kinds")[py::int_(kind)].attr("is_enemy").cast<bool>();
      (enemy ? s.n_enemies : s.n_allies) += 1;
      (enemy ? s.enemy_shields : s.ally_shields) |= type.shield > 0;
      tall |= type.layer == (kGround | kAir);
    }
    if (std::max(s.n_allies, s.n_enemies) > kMaxSide) {
      throw py::value_error("a side has at most " + std::to_string(kMaxSide) + " units");
    }
    s.episode_limit = layout.attr("episode_limit").cast<int>();
    s.reward_regeneration = layout.attr("reward_regeneration").cast<bool>();
    s.enemy_hunts = layout.attr("enemy_hunts").cast<bool>();
    s.type_bits = layout.attr("type_bits").cast<int>();
    s.n_units = int(spawns.size());
    s.n_types = int(types.size());
    s.types = types.data();
    s.spawns = spawns.data();
    s.reward_scale = reward_scale(s);
    s.types = append(types);
    s.spawns = append(spawns);
    s.terrain = read_terrain(layout.attr("terrain"), tall);
    memcpy(bytes_.data(), &s, sizeof(s));
    scenario_ = load_scenario(bytes_.data());
  }

  ScenarioData(const ScenarioData&) = delete;

  const Scenario& scenario() const { return scenario_; }

  // As load_scenario reads it.
  py::bytearray stored() const { return py::bytearray(bytes_.data(), bytes_.size()); }

 private:
  // Stores `values`, and gives their offset in place of a pointer.
  template <class T>
  const T* append(const std::vector<T>& values) {
    if (values.empty()) return nullptr;
    const size_t offset = (bytes_.size() + 7) / 8 * 8;
    bytes_.resize(offset + values.size() * sizeof(T));
    memcpy(&bytes_[offset], values.data(), values.size() * sizeof(T));
    return reinterpret_cast<const T*>(offset);
  }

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

  static int layer(py::handle name) {
    const std::map<std::string, int> layers{
        {"ground", kGround}, {"air", kAir}, {"tall", kGround | kAir}};
    return layers.at(name.cast<std::string>());
  }

  static Splash shape(py::handle name) {
    const std::map<std::string, Splash> shapes{{"circle", Splash::kCircle},
                                               {"line", Splash::kLine},
                                               {"sweep", Splash::kSweep},
                                               {"burst", Splash::kBurst}};
    return shapes.at(name.cast<std::string>());
  }

  UnitType read_type(py::handle kind) {
    const py::object unit = kind.attr("unit");
    UnitType type{};
    type.type_bit = kind.attr("type_bit").cast<int>();
    type.radius = number(unit, "radius");
    type.clearance = number(unit, "footing") - kOverlap;
    type.speed = per_loop(unit, "speed");
    type.acceleration = per_loop(unit, "acceleration") / kLoopsPerSecond;
    const double turn = per_loop(unit, "turn_rate") * M_PI / 180;
    type.turn = {float(std::cos(turn)), float(std::sin(turn))};
    type.hp = number(unit, "hp");
    type.shield = number(unit, "shield");
    type.armour = number(unit, "armour");
    type.hp_regen = per_loop(unit, "hp_regen");
    type.layer = layer(unit.attr("layer"));
    type.layer_offset = type.layer == kGround ? 0 : kFarAway;
    type.attributes = attribute_mask(unit.attr("attributes"));
    if (const py::object weapon = unit.attr("weapon"); !weapon.is_none()) {
      type.range = number(weapon, "range");
      type.range_slop = number(weapon, "range_slop");
      type.scan_range = greater(type.range + kScanMargin, kMinScanRange);
      for (py::handle name : weapon.attr("hits")) type.hits_layers |= layer(name);
      type.damage = number(weapon, "damage");
      type.bonus = number(weapon, "bonus");
      type.bonus_against = attribute_mask(weapon.attr("bonus_against"));
      type.period = number(weapon, "period") * kLoopsPerSecond;
      type.wind_up = loops(weapon, "wind_up");
      type.backswing = loops(weapon, "backswing");
      type.strike_gap = loops(weapon, "strike_gap");
      type.strikes = type.blows = 1;
      (type.strike_gap > 0 ? type.strikes : type.blows) = weapon.attr("strikes").cast<int>();
      type.delay = loops(weapon, "delay");
      if (const py::object splash = weapon.attr("splash"); !splash.is_none()) {
        type.splash = shape(splash.attr("shape"));
        type.splash_radius = number(splash, "radius");
        type.splash_length = number(splash, "length");
      }
      type.missile_speed = per_loop(weapon, "missile_speed");
      type.cooldown_scale = number(weapon, "cooldown_scale");
    }
    if (const py::object healing = unit.attr("healing"); !healing.is_none()) {
      type.range = number(healing, "range");
      type.scan_range = number(healing, "scan_range");
      type.heal_rate = per_loop(healing, "rate");
      type.heals_attributes = attribute_mask(healing.attr("heals"));
      type.energy_per_hp = number(healing, "energy_per_hp");
      type.start_energy = number(healing, "start_energy");
      type.max_energy = number(healing, "max_energy");
      type.energy_regen = per_loop(healing, "energy_regen");
    }
    return type;
  }

  Terrain read_terrain(py::handle source, bool tall) {
    const py::object walkable = source.attr("walkable");
    Terrain terrain{};
    std::tie(terrain.height, terrain.width) = walkable.attr("shape").cast<std::pair<int, int>>();
    if (terrain.width * terrain.height > kStraight) throw py::value_error("too large a terrain");
    terrain.low = point(source.attr("low"));
    terrain.high = point(source.attr("high"));
    terrain.grounds[0] = terrain.grounds[1] = read_ground(walkable);
    const py::object cliffs = source.attr("cliffs");
    if (tall && cliffs.attr("any")().cast<bool>())
      terrain.grounds[1] = read_ground(walkable | cliffs);
    return terrain;
  }

  Ground read_ground(const py::array_t<bool>& array) {
    const auto walkable = array.unchecked<2>();
    const int height = int(walkable.shape(0)), width = int(walkable.shape(1));
    std::vector<Cell> cells(width * height, kOpen);
    const Grid grid{cells.data(), width, height};
    for (int cell = 0; cell < width * height; ++cell) {
      for (int k = 0; k < 9; ++k) {
        const int x = cell % width + k % 3 - 1, y = cell / width + k / 3 - 1;
        const bool inside = x >= 0 && x < width && y >= 0 && y < height;
        cells[cell] |= !(inside && walkable(y, x)) << k;
      }
    }
    return {append(cells), append(RoutePlanner(grid).plan())};
  }

  std::vector<char> bytes_;
  Scenario scenario_;
  std::map<std::string, int> attributes_;
};

}  // namespace sim
