"""Scenarios: who fights whom, where and for how long. docs/scenarios.md explains each field."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, ValidationInfo, field_validator, model_validator

from twgq_fast._sim import MAX_SIDE
from twgq_fast.envs.data_file import Record, fault, field
from twgq_fast.envs.own_units import MAX_TYPES, define_units, with_stock
from twgq_fast.envs.terrain import Point, Terrain, clean_terrain, load_terrain, terrain_rows
from twgq_fast.envs.units import Unit
from twgq_fast.errors import find_name

# How far across the map a side starts by default, as on most of SMAC's maps.
_STARTS = {"allies": 9 / 32, "enemies": 23 / 32}
_UNSET: Any = object()


def _derived() -> Any:
    """A field whose validator works its default out from the fields before it."""
    return Field(default_factory=lambda: _UNSET, validate_default=True)


class Group(Record):
    """Units of one type, created round one point."""

    unit: str
    count: int = Field(1, ge=1)
    at: Point

    @field_validator("at", mode="wrap")
    @classmethod
    def _point(cls, given: Any, validate: Callable[[Any], Point]) -> Point:
        try:
            return validate(given)
        except ValidationError:
            raise fault("expected two finite numbers, [x, y]") from None


class Between(Record):
    """A point on the line between two, drawn anew for each battle."""

    between: tuple[Point, Point]


class Scenario(Record):
    """A validator sees the fields above its own, less any that are wrong and will be reported."""

    description: str = Field("", max_length=2000)
    reconstruction: bool = False  # of a map that was never published, so SMAC lacks it
    episode_limit: int = Field(150, gt=0, le=1_000_000)
    terrain: str = "open"  # a stock terrain's name, or the lines of a drawing
    units: dict[str, Unit] = Field(default_factory=dict)
    allies: tuple[Group, ...]
    enemies: tuple[Group, ...]
    # Where the enemy attack-moves to. It hunts "allies" wherever they go; with None it waits.
    enemy_goal: Point | Between | Literal["allies"] | None = _derived()
    reward_regeneration: bool = True  # SMAC pays for the enemy's regeneration as for damage
    # The order of each side's type one-hot; if both are empty, observations carry no types.
    ally_types: tuple[str, ...] = _derived()
    enemy_types: tuple[str, ...] = _derived()

    @field_validator("description", mode="before")
    @classmethod
    def _description(cls, given: Any) -> Any:
        return "" if given is None else given

    @field_validator("terrain", mode="before")
    @classmethod
    def _terrain(cls, given: Any) -> str:
        return clean_terrain(given)

    @field_validator("units", mode="before")
    @classmethod
    def _units(cls, given: Any) -> Any:
        given = {} if given is None else given
        return define_units(given) if isinstance(given, dict) else given

    @field_validator("allies", "enemies", mode="wrap")
    @classmethod
    def _side(
        cls, given: Any, validate: Callable[[Any], tuple[Group, ...]], info: ValidationInfo
    ) -> tuple[Group, ...]:
        if not (isinstance(given, list | tuple) and given):
            raise fault("expected a list of groups, such as `- {unit: marine, count: 3}`")
        rows = terrain_rows(info.data.get("terrain", "open"))
        start = {"at": (len(rows[0]) * _STARTS[str(info.field_name)], len(rows) / 2)}
        groups = validate([start | item if isinstance(item, dict) else item for item in given])
        if sum(group.count for group in groups) > MAX_SIDE:
            raise fault(f"a side has at most {MAX_SIDE} units")
        names = _spelt([group.unit for group in groups], info, "unit")
        return tuple(
            group.model_copy(update={"unit": name})
            for group, name in zip(groups, names, strict=True)
        )

    @field_validator("enemy_goal", mode="wrap")
    @classmethod
    def _goal(cls, given: Any, validate: Callable[[Any], Any], info: ValidationInfo) -> Any:
        if given is _UNSET:
            return info.data["allies"][0].at if "allies" in info.data else None
        try:
            return validate(given.lower() if isinstance(given, str) else given)
        except ValidationError:
            raise fault("expected [x, y], {between: [[x, y], [x, y]]}, allies or null") from None

    @field_validator("ally_types", "enemy_types", mode="wrap")
    @classmethod
    def _types(
        cls, given: Any, validate: Callable[[Any], tuple[str, ...]], info: ValidationInfo
    ) -> tuple[str, ...]:
        if given is _UNSET:
            allies, enemies = (types_of(info.data.get(side, ())) for side in _STARTS)
            if info.field_name == "ally_types":
                given = allies if max(len(allies), len(enemies)) > 1 else ()
            else:
                given = enemies if info.data.get("ally_types") else ()
        names = validate(given)
        if len(names) > MAX_TYPES:
            raise fault(f"a side has at most {MAX_TYPES} types of unit")
        names = _spelt(names, info)
        for index, name in enumerate(names):
            if name in names[:index]:
                raise fault(f"{name!r} is listed twice", index)
        return names

    @model_validator(mode="after")
    def _types_cover_units(self) -> Self:
        if self.enemy_types and not self.ally_types:
            raise fault("is needed beside enemy_types", "ally_types")
        if self.ally_types:
            for types, groups in ("ally_types", self.allies), ("enemy_types", self.enemies):
                for group in groups:
                    if group.unit not in getattr(self, types):
                        raise fault(f"lacks {group.unit!r}", types)
        return self

    def unit(self, name: str) -> Unit:
        return with_stock(self.units)[name]

    def ground(self) -> Terrain:
        return load_terrain(self.terrain)

    def fields(self) -> dict[str, Any]:
        """What a file of this scenario holds, with nothing left to `like` or to a default."""
        units = {
            name: unit.model_dump(mode="json", exclude_defaults=True)
            for name, unit in self.units.items()
        }
        return self.model_dump(mode="json") | {"units": units}


def types_of(groups: Iterable[Group]) -> tuple[str, ...]:
    """The groups' units, once each, in order of creation."""
    return tuple(dict.fromkeys(group.unit for group in groups))


def _spelt(names: Iterable[str], info: ValidationInfo, *place: str) -> tuple[str, ...]:
    """A list's units as their definitions spell them. Each is at `place` within its item."""
    if "units" not in info.data:
        return tuple(names)
    known, spelt = with_stock(info.data["units"]), []
    for index, name in enumerate(names):
        with field(index, *place):
            spelt.append(find_name("unit", name, known))
    return tuple(spelt)
