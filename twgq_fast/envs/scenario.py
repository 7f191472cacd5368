"""Finds and loads a Scenario: one of the package's maps, or a user's file."""

import os
from os.path import isfile  # Path's raises an error for a name that is too long
from pathlib import Path
from typing import Any

from twgq_fast.envs.data_file import DATA, expand_home, naming, read_data, read_fields
from twgq_fast.envs.playable import check_playable
from twgq_fast.envs.scenario_schema import Scenario
from twgq_fast.errors import UserError, find_name

SUFFIXES = (".yaml", ".yml")

_MAPS = DATA / "maps"


def map_names() -> list[str]:
    """The maps that come with the package."""
    return sorted(path.stem for path in _MAPS.glob("*.yaml"))


def is_scenario_file(name: str | Path) -> bool:
    """Whether a map's `name` is the path of a user's file, whether or not there is one."""
    name = str(name)
    if name.lower() in map(str.lower, map_names()):
        return False
    return name.lower().endswith(SUFFIXES) or os.sep in name or isfile(name)  # noqa: PTH113


def short_name(name: str) -> str:
    """A map's name, or its file's without the folder and the ending."""
    path = Path(name)
    return path.stem if path.suffix.lower() in SUFFIXES else path.name


def find_map(name: str | Path) -> str:
    """A map's own spelling of `name`, which may be in any letter case, or a file's full path."""
    if is_scenario_file(name):
        return str(expand_home(name).absolute())
    try:
        return find_name("map", str(name), map_names())
    except UserError as error:
        raise UserError(f"{error}\nA scenario file is given by its path, such as my.yaml") from None


def map_file(name: str | Path) -> Path:
    found = find_map(name)
    return Path(found) if is_scenario_file(name) else _MAPS / f"{found}.yaml"


def load_scenario(map_name: str | Path) -> Scenario:
    """One of the package's maps, or the scenario in a user's file."""
    path = map_file(map_name)
    if is_scenario_file(map_name):
        return playable_scenario(read_fields(path), path)
    return read_data(path, Scenario)


def playable_scenario(fields: dict[Any, Any], source: str | Path) -> Scenario:
    """The scenario of a user's `fields`, or a UserError that names `source` and the field."""
    if "n_agents" in fields and "allies" not in fields:
        raise UserError(
            f"{source} describes a StarCraft II map, which the simulator cannot play; "
            "add --env smac or --env smacv2"
        )
    with naming(source):
        scenario = Scenario.model_validate(fields)
        check_playable(scenario)
    return scenario
