// twgq_fast._sim: a batch of battles, stepped without the GIL into fresh NumPy arrays.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <vector>

#include "host.h"
#include "scenario_data.h"
#include "step.h"
#include "stored.h"
#include "team.h"
#include "thread_pool.h"

namespace sim {
namespace {

template <class T>
using Array = py::array_t<T, py::array::c_style>;

// The columns of the table that units() gives and set_units() takes.
enum Column { kX, kY, kHp, kShield, kCooldown, kEnergy, kLastAction, kType, kColumns };

// Reaches Python as a UserError.
struct BadInput : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

// Any of the actions that are set in `mask` [width], of which there is always one.
int draw_action(const uint8_t* mask, size_t width, Random& random) {
  uint8_t options[kFirstTarget + kMaxSide];
  int count = 0;
  for (size_t action = 0; action < width; ++action) {
    options[count] = uint8_t(action);
    count += mask[action];
  }
  return options[random.below(count)];
}

class Simulator {
 public:
  Simulator(py::handle layout, py::ssize_t count, uint64_t seed, int threads)
      : data_(layout),
        s_(data_.scenario()),
        count_(count),
        units_(count * s_.n_units),
        available_(count * s_.n_allies * n_actions(s_)),
        pool_(std::make_unique<ThreadPool>(threads)) {
    const size_t n = s_.n_units;
    for (py::ssize_t i = 0; i < count; ++i) {
      battles_.push_back({Random(seed, i), &units_[i * n], 0, 0});
      choosers_.emplace_back(seed, ~uint64_t(i));  // no battle has such a slot
    }
    for (Unit& unit : units_) unit.type = s_.types;
  }

  const Scenario& scenario() const { return s_; }

  py::list reset_all() {
    const auto lock = claim(false);
    Scratch scratch;
    for (Battle& battle : battles_) reset(Solo{}, s_, battle, scratch);
    py::list arrays = run(nullptr);
    started_ = true;
    return arrays;
  }

  py::list step(const Array<int64_t>& actions, bool restart) {
    const auto lock = claim(true);
    check_shape("actions", actions, {count_, s_.n_allies});
    // A copy, since another thread may change the caller's array once the GIL is released.
    actions_.assign(actions.data(), actions.data() + actions.size());
    check_actions();
    return run(actions_.data(), restart);
  }

  Array<int64_t> random_actions() {
    const auto lock = claim(true);
    Array<int64_t> actions(Shape{count_, s_.n_allies});
    int64_t* const chosen = actions.mutable_data();
    const size_t agents = s_.n_allies, width = n_actions(s_);
    {
      py::gil_scoped_release released;
      pool_->for_each(count_, [&](size_t slot) {
        for (size_t i = slot * agents; i < (slot + 1) * agents; ++i) {
          chosen[i] = draw_action(&available_[i * width], width, choosers_[slot]);
        }
      });
    }
    return actions;
  }

  Array<uint64_t> openings() {
    const auto lock = claim(true);
    Array<uint64_t> states(count_);
    for (py::ssize_t i = 0; i < count_; ++i) states.mutable_at(i) = battles_[i].opening;
    return states;
  }

  // Gives None if an action is not available, or a battle ends before its steps are played.
  py::object repeat(const Array<uint64_t>& openings, const Array<int64_t>& actions,
                    const Array<int64_t>& steps) {
    const auto lock = claim(false);
    const py::ssize_t longest = actions.ndim() == 3 ? actions.shape(1) : 0;
    check_shape("openings", openings, {count_});
    check_shape("actions", actions, {count_, longest, s_.n_allies});
    check_shape("steps", steps, {count_});
    started_ = false;
    Scratch scratch;
    for (py::ssize_t slot = 0; slot < count_; ++slot) {
      Battle& battle = battles_[slot];
      battle.random.set_state(openings.at(slot));
      reset(Solo{}, s_, battle, scratch);
      for (py::ssize_t t = 0; t < steps.at(slot); ++t) {
        const int64_t* row = actions.data(slot, t);  // which checks its indices
        for (int i = 0; i < s_.n_allies; ++i) {
          if (!is_available(s_, battle, battle.units[i], row[i])) return py::none();
        }
        play(Solo{}, s_, battle, scratch, row);
        if (scratch.outcome.terminated || scratch.outcome.truncated) return py::none();
      }
    }
    started_ = true;
    return run(nullptr);
  }

  Array<float> units() {
    const auto lock = claim(true);
    Array<float> table(table_shape());
    float* row = table.mutable_data();
    for (size_t i = 0; i < units_.size(); ++i) {
      const Unit& unit = units_[i];
      row[kX] = unit.position.x;
      row[kY] = unit.position.y;
      row[kHp] = unit.hp;
      row[kShield] = unit.shield;
      row[kCooldown] = shown_cooldown(battle_of(i), unit);
      row[kEnergy] = unit.energy;
      row[kLastAction] = float(unit.last_action);
      row[kType] = float(unit.type - s_.types);
      row += kColumns;
    }
    return table;
  }

  Array<int32_t> targets() {
    const auto lock = claim(true);
    Array<int32_t> table(Shape{count_, s_.n_units});
    for (size_t i = 0; i < units_.size(); ++i) table.mutable_data()[i] = units_[i].target;
    return table;
  }

  py::list set_units(const Array<float>& table) {
    const auto lock = claim(true);
    check_shape("units", table, table_shape());
    check_table(table.data());
    const float* row = table.data();
    for (size_t i = 0; i < units_.size(); ++i) {
      Unit& unit = units_[i];
      if (const UnitType* type = s_.types + int(row[kType]); type != unit.type) {
        set_target(unit, kNobody);
        unit.type = type;
      }
      unit.position = {row[kX], row[kY]};
      unit.hp = row[kHp];
      unit.shield = row[kShield];
      unit.energy = row[kEnergy];
      unit.last_action = int(row[kLastAction]);
      if (row[kCooldown] != shown_cooldown(battle_of(i), unit)) {
        cancel_attack(unit);
        unit.ready_at = battle_of(i).loop - 1 + row[kCooldown];
      }
      row += kColumns;
    }
    return run(nullptr);
  }

  py::bytearray stored_scenario() const { return data_.stored(); }

  Array<uint8_t> stored_battles() {
    const auto lock = claim(false);
    Array<uint8_t> rows(Shape{count_, py::ssize_t(stored_size(s_))});
    for (py::ssize_t i = 0; i < count_; ++i) {
      store(Solo{}, s_, battles_[i], reinterpret_cast<char*>(rows.mutable_data(i)));
    }
    return rows;
  }

  void close() {
    const auto lock = lock_or_refuse();
    pool_.reset();
  }

 private:
  using Shape = std::vector<py::ssize_t>;

  const Battle& battle_of(size_t unit) const { return battles_[unit / s_.n_units]; }

  Shape table_shape() const { return {count_, s_.n_units, kColumns}; }

  std::unique_lock<std::mutex> lock_or_refuse() {
    std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) throw std::runtime_error("the environment is in use by another thread");
    return lock;
  }

  std::unique_lock<std::mutex> claim(bool needs_reset) {
    auto lock = lock_or_refuse();
    if (!pool_) throw std::runtime_error("the environment is closed");
    if (needs_reset && !started_) throw std::runtime_error("call reset() first");
    return lock;
  }

  static void check_shape(const char* name, const py::array& array, const Shape& wanted) {
    const Shape given(array.shape(), array.shape() + array.ndim());
    if (given == wanted) return;
    throw BadInput(py::str("{} must have shape {}, not {}").format(name, wanted, given));
  }

  void check_actions() const {
    for (size_t i = 0; i < actions_.size(); ++i) {
      const int64_t action = actions_[i];
      const bool known = is_known(s_, action);
      if (known && available_[i * n_actions(s_) + action]) continue;
      const std::string fault =
          known ? "is not available" : "is outside 0 to " + std::to_string(n_actions(s_) - 1);
      throw BadInput(py::str("action {} of agent {} in environment {} {}")
                         .format(action, i % s_.n_allies, i / s_.n_allies, fault));
    }
  }

  void check_table(const float* row) const {
    for (size_t i = 0; i < units_.size(); ++i, row += kColumns) {
      const auto check = [&](const char* name, Column column, float low, float high) {
        if (row[column] >= low && row[column] <= high) return;
        throw BadInput(py::str("{} of unit {} in environment {} is {:g}, outside {:g} to {:g}")
                           .format(name, i % s_.n_units, i / s_.n_units, row[column], low, high));
      };
      // A side's types are numbered in order of first appearance, the allies' first.
      const bool enemy = units_[i].is_enemy;
      const int first_enemy_type = s_.spawns[s_.n_allies].type;
      check("type", kType, enemy ? first_enemy_type : 0,
            (enemy ? s_.n_types : first_enemy_type) - 1);
      const UnitType& type = s_.types[int(row[kType])];
      check("x", kX, 0, float(s_.terrain.width));
      check("y", kY, 0, float(s_.terrain.height));
      check("hp", kHp, 0, type.hp);
      check("shield", kShield, 0, type.shield);
      check("cooldown", kCooldown, 0, INFINITY);
      check("energy", kEnergy, 0, type.max_energy);
      check("last_action", kLastAction, kNoAction, float(n_actions(s_) - 1));
    }
  }

  template <class T>
  static T* append(py::list& arrays, Shape shape) {
    Array<T> array(std::move(shape));
    arrays.append(array);
    return array.mutable_data();
  }

  Views append_views(py::list& arrays) const {
    return {append<float>(arrays, {count_, s_.n_allies, obs_dim(s_)}),
            append<float>(arrays, {count_, state_dim(s_)}),
            append<bool>(arrays, {count_, s_.n_allies, n_actions(s_)})};
  }

  // Plays `actions`, unless they are null, and returns a Step's fields from obs on, in order.
  py::list run(const int64_t* actions, bool restart = true) {
    py::list arrays;
    Outputs out;
    out.next = append_views(arrays);
    out.reward = append<float>(arrays, {count_});
    out.terminated = append<bool>(arrays, {count_});
    out.truncated = append<bool>(arrays, {count_});
    out.won = append<bool>(arrays, {count_});
    out.final = append_views(arrays);
    {
      py::gil_scoped_release released;
      const size_t n_flags = s_.n_allies * n_actions(s_);
      pool_->for_each(count_, [&](size_t slot) {
        const int64_t* row = actions != nullptr ? actions + slot * s_.n_allies : nullptr;
        play_and_report(s_, battles_[slot], row, out, slot, restart);
        std::copy_n(out.next.avail + slot * n_flags, n_flags, &available_[slot * n_flags]);
      });
    }
    return arrays;
  }

  const ScenarioData data_;
  const Scenario& s_;
  const py::ssize_t count_;
  std::vector<Unit> units_;
  std::vector<Battle> battles_;
  std::vector<Random> choosers_;  // of random actions, apart from the battles' own streams
  std::vector<int64_t> actions_;
  // A copy of the latest masks, since the caller may change its own.
  std::vector<uint8_t> available_;
  std::unique_ptr<ThreadPool> pool_;
  std::mutex mutex_;
  bool started_ = false;
};

// What the CUDA kernel does, on the host.
void advance_on_host(const LaunchWords& words, size_t count) {
  const Launch launch = read_launch(words);
  std::vector<Unit> units(load_scenario(launch.scenario).n_units);
  for (size_t slot = 0; slot < count; ++slot) {
    // Like a block's shared memory, these start with nothing of use.
    Workspace work;
    memset(static_cast<void*>(&work), 0xff, sizeof(work));
    memset(units.data(), 0xff, units.size() * sizeof(Unit));
    advance_stored(Solo<true>{}, launch, slot, work, units.data());
  }
}

}  // namespace
}  // namespace sim

PYBIND11_MODULE(_sim, module) {
  namespace py = pybind11;
  using sim::Simulator;
  py::register_local_exception_translator([](std::exception_ptr error) {
    try {
      if (error) std::rethrow_exception(error);
    } catch (const sim::BadInput& bad) {
      py::set_error(py::module_::import("twgq_fast.errors").attr("UserError"), bad.what());
    }
  });
  module.attr("MAX_SIDE") = sim::kMaxSide;
  module.attr("OVERLAP") = sim::kOverlap;
  module.def("advance", &sim::advance_on_host, py::call_guard<py::gil_scoped_release>());
  py::class_<Simulator>(module, "Simulator", py::module_local())
      .def(py::init<py::handle, py::ssize_t, uint64_t, int>())
      .def_property_readonly("n_agents", [](Simulator& self) { return self.scenario().n_allies; })
      .def_property_readonly("n_actions",
                             [](Simulator& self) { return n_actions(self.scenario()); })
      .def_property_readonly("obs_dim", [](Simulator& self) { return obs_dim(self.scenario()); })
      .def_property_readonly("state_dim",
                             [](Simulator& self) { return state_dim(self.scenario()); })
      .def("reset", &Simulator::reset_all)
      .def("step", &Simulator::step, py::arg("actions"), py::arg("restart") = true)
      .def("random_actions", &Simulator::random_actions)
      .def("openings", &Simulator::openings)
      .def("repeat", &Simulator::repeat)
      .def("units", &Simulator::units)
      .def("targets", &Simulator::targets)
      .def("set_units", &Simulator::set_units)
      .def("stored_scenario", &Simulator::stored_scenario)
      .def("stored_battles", &Simulator::stored_battles)
      .def("close", &Simulator::close);
}
