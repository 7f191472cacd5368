"""Scenarios: who fights whom, where and for how long."""

from typing import Literal, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from twgq_fast._sim import MAX_SIDE
from twgq_fast.envs.data_file import DATA, Record, read_data
from twgq_fast.envs.terrain import Point, Terrain, load_terrain
from twgq_fast.envs.units import Unit, stock_units
from twgq_fast.errors import find_name, unknown_name

_MAPS = DATA / "maps"


class Group(Record):
    """Units of one type, created round one point."""

    unit: str
    count: PositiveInt
    at: Point

    @field_validator("unit")
    @classmethod
    def _known_unit(cls, name: str) -> str:
        if name not in stock_units():
            raise ValueError(unknown_name("unit", name, stock_units()))
        return name


class Between(Record):
    """A point on the line between two, drawn anew for each battle."""

    between: tuple[Point, Point]


class Scenario(Record):
    description: str = ""
    reconstruction: bool = False  # of a map that was never published, so SMAC lacks it
    terrain: str
    episode_limit: int = Field(gt=0, le=1_000_000)
    allies: tuple[Group, ...] = Field(min_length=1)
    enemies: tuple[Group, ...] = Field(min_length=1)
    # Where the enemy attack-moves to. It hunts "allies" wherever they go; with None it waits.
    enemy_goal: Point | Between | Literal["allies"] | None
    reward_regeneration: bool = True  # SMAC pays for the enemy's regeneration as for damage
    # The order of each side's type one-hot; without them, observations carry no types.
    ally_types: tuple[str, ...] = ()
    enemy_types: tuple[str, ...] = ()

    @field_validator("allies", "enemies")
    @classmethod
    def _fits(cls, groups: tuple[Group, ...]) -> tuple[Group, ...]:
        if sum(group.count for group in groups) > MAX_SIDE:
            raise ValueError(f"a side has at most {MAX_SIDE} units")
        return groups

    @model_validator(mode="after")
    def _types_cover_units(self) -> Self:
        if self.ally_types or self.enemy_types:
            for field, groups in ("ally_types", self.allies), ("enemy_types", self.enemies):
                for group in groups:
                    if group.unit not in getattr(self, field):
                        raise ValueError(f"{field} lacks {group.unit!r}")
        return self

    def unit(self, name: str) -> Unit:
        return stock_units()[name]

    def ground(self) -> Terrain:
        return load_terrain(self.terrain)


def map_names() -> list[str]:
    """The maps that come with the package."""
    return sorted(path.stem for path in _MAPS.glob("*.yaml"))


def find_map(name: str) -> str:
    """The map's own spelling of `name`, which may be in any letter case."""
    return find_name("map", name, map_names())


def load_scenario(map_name: str) -> Scenario:
    return read_data(_MAPS / f"{find_map(map_name)}.yaml", Scenario)
