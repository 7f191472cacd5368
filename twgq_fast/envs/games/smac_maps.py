"""The maps of smac and smacv2: the packages' own, and custom ones described by a YAML file."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import NonNegativeInt, PositiveInt

from twgq_fast.envs.data_file import Record, expand_home, read_data
from twgq_fast.envs.games.sc2_install import find_map_file
from twgq_fast.envs.scenario import SUFFIXES
from twgq_fast.errors import UserError, find_name, unknown_name

type Registry = Mapping[str, Mapping[str, Any]]
Race = Literal["P", "T", "Z"]


class _MapFile(Record):
    file: Path  # the .SC2Map, relative to the YAML file
    n_agents: PositiveInt
    n_enemies: PositiveInt
    limit: PositiveInt
    a_race: Race
    b_race: Race
    unit_type_bits: NonNegativeInt
    map_type: str


@dataclass(frozen=True, slots=True)
class SmacMap:
    name: str
    path: str  # of the .SC2Map: absolute, or relative to the game's Maps folder
    parameters: Mapping[str, Any]  # an entry of the package's registry
    is_custom: bool = False


def find_smac_map(package: str, registry: Registry, name: str) -> SmacMap:
    """The map of `registry` called `name` in any letter case, or the one in the file `name`."""
    if name.lower().endswith(SUFFIXES):
        # Absolute, since the run records it and may be resumed from another folder.
        return _read_map(str(expand_home(name).absolute()), registry)
    known = find_name(f"{package} map", name, registry)
    stem = registry[known].get("map_name", known)  # smacv2's scenarios share one file
    return SmacMap(known, find_map_file(package, stem), registry[known])


def _read_map(name: str, registry: Registry) -> SmacMap:
    described = read_data(Path(name), _MapFile)
    # The packages' code for unit types knows only the map types of their own maps.
    type_bits = {entry["map_type"]: entry["unit_type_bits"] for entry in registry.values()}
    if described.map_type not in type_bits:
        raise UserError(f"{name}: {unknown_name('map_type', described.map_type, type_bits)}")
    allowed = sorted({0, type_bits[described.map_type]})
    if described.unit_type_bits not in allowed:
        raise UserError(
            f"{name}: unit_type_bits must be {' or '.join(map(str, allowed))} for map_type "
            f"{described.map_type}, not {described.unit_type_bits}"
        )
    file = (Path(name).parent / expand_home(described.file)).absolute()
    if not file.is_file():
        raise UserError(f"{name}: there is no file {file}; `file` is relative to this YAML file")
    return SmacMap(name, str(file), described.model_dump(exclude={"file"}), is_custom=True)
