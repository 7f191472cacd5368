"""Checks the options for smac and smacv2, which accept nearly anything and fail late or never."""

import copy
import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from twgq_fast.envs.data_file import changed
from twgq_fast.errors import UserError, unknown_name

_OURS = {"seed": "each game gets its own seed from --seed", "map_name": "use --map"}
_DIFFICULTIES = tuple("123456789A")
_COUNTS = ("step_mul", "kill_unit_step_mul", "num_fov_actions", "n_units", "n_enemies")

# The benchmark's unit types for each kind of map, and those that may not fill a team.
_TEAMS = {
    "terran_gen": (["marine", "marauder", "medivac"], ["medivac"]),
    "protoss_gen": (["stalker", "zealot", "colossus"], []),
    "zerg_gen": (["zergling", "hydralisk", "baneling"], ["baneling"]),
}
_GENERATORS = ("team_gen", "start_positions", "attack", "health", "enemy_mask")
_GENERATOR_SETTINGS = (
    *("dist_type", "observe", "n_units", "n_enemies", "items", "test_mode"),
    *("unit_types", "weights", "exception_unit_types"),
    *("p", "map_x", "map_y", "lower_bound", "upper_bound", "mask_probability"),
)


def checked_options(env_class: Callable[..., Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """`options` in the form that `env_class` takes."""
    parameters = inspect.signature(env_class).parameters
    for name, advice in _OURS.items():
        if name in options:
            raise UserError(f"{name} cannot be set in env_args; {advice}")
    _check_names("option", options, [name for name in parameters if name not in _OURS])
    checked = dict(options)
    if "difficulty" in options:
        checked["difficulty"] = str(options["difficulty"]).upper()
        if checked["difficulty"] not in _DIFFICULTIES:
            raise UserError(f"difficulty must be 1 to 9 or A, not {options['difficulty']!r}")
    if not isinstance(options.get("game_version"), str | None):
        raise UserError("give game_version three parts, such as 4.10.0: YAML reads 4.10 as 4.1")
    for name, value in options.items():
        _check_type(name, value, parameters[name].default)
    if options.get("heuristic_ai"):
        raise UserError(
            "heuristic_ai replaces the agents' actions, so the episodes would not be theirs; "
            "leave it off"
        )
    return checked


def benchmark_options(
    options: Mapping[str, Any], map_type: str, n_units: int = 5, n_enemies: int = 5
) -> dict[str, Any]:
    """`options` merged into the settings of SMACv2's published results."""
    unit_types, exceptions = _TEAMS[map_type]
    published = {
        "use_unit_ranges": True,
        "obs_own_pos": True,
        "capability_config": {
            "n_units": n_units,
            "n_enemies": n_enemies,
            "team_gen": {
                "dist_type": "weighted_teams",
                "unit_types": unit_types,
                "weights": [0.45, 0.45, 0.1],
                "exception_unit_types": exceptions,
                "observe": True,
            },
            "start_positions": {
                "dist_type": "surrounded_and_reflect",
                "p": 0.5,
                "map_x": 32,
                "map_y": 32,
            },
        },
    }
    merged = copy.deepcopy(changed(published, options))  # smacv2 writes into its config
    config = merged["capability_config"]
    _check_names("capability_config key", config, ["n_units", "n_enemies", *_GENERATORS])
    for name, value in list(config.items()):
        if name not in _GENERATORS:
            _check_type(name, value, 1)
        elif value is None and name != "team_gen":
            del config[name]
        else:
            _check_type(name, value, {})
            _check_names(f"{name} setting", value, _GENERATOR_SETTINGS)
    team = config["team_gen"]
    _check_type("unit_types", team["unit_types"], [])
    _check_type("exception_unit_types", team["exception_unit_types"], [])
    _check_names(f"{map_type} unit type", team["unit_types"], unit_types)
    if all(unit in team["exception_unit_types"] for unit in team["unit_types"]):
        raise UserError("no team can be drawn; add a unit type that is not an exception_unit_type")
    if merged.get("obs_instead_of_state"):
        raise UserError("smacv2 does not implement obs_instead_of_state; leave it off")
    return merged


def _check_names(kind: str, names: Iterable[object], choices: list[str] | tuple[str, ...]) -> None:
    for name in names:
        if name not in choices:
            raise UserError(unknown_name(kind, str(name), choices))


def _check_type(name: str, value: Any, default: object) -> None:
    """A value must be of its default's kind: the text "false", say, would count as true."""
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if name in _COUNTS:
        wanted, fits = "a positive integer", is_number and isinstance(value, int) and value > 0
    elif isinstance(default, bool):
        wanted, fits = "true or false", isinstance(value, bool)
    elif isinstance(default, int | float):
        wanted, fits = "a number", is_number and math.isfinite(value)
    elif isinstance(default, dict):
        wanted, fits = "a mapping of settings", isinstance(value, Mapping)
    elif isinstance(default, list):
        wanted, fits = "a list", isinstance(value, list | tuple)
    else:
        return
    if not fits:
        raise UserError(f"{name} must be {wanted}, not {value!r}")
