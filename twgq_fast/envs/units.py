"""Unit statistics. Distances are in cells and times in game seconds."""

import functools
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from twgq_fast.envs.data_file import DATA, Record, read_data

# Limits that keep the simulator's single-precision numbers and its clocks from overflowing.
MAX_RANGE = 64
Distance = Annotated[float, Field(ge=0, le=MAX_RANGE)]
Seconds = Annotated[float, Field(ge=0, le=3600)]
Amount = Annotated[float, Field(ge=0, le=100_000)]
PositiveAmount = Annotated[float, Field(ge=0.001, le=100_000)]

Attribute = Literal["light", "armoured", "biological", "mechanical", "massive", "structure"]


class Splash(Record):
    """The area in which a weapon harms all of the other side that it can hit.

    A circle lies round the target, a line runs from the attacker towards it, and a sweep crosses
    it. A burst lies round the attacker, kills it, and also goes off when it is killed.
    """

    shape: Literal["circle", "line", "sweep", "burst"]
    radius: float = Field(gt=0, le=MAX_RANGE)
    length: float = Field(0, ge=0, le=MAX_RANGE)

    @model_validator(mode="after")
    def _length_suits_shape(self) -> Self:
        if (self.shape in ("line", "sweep")) != (self.length > 0):
            raise ValueError("a line or a sweep needs a length, and other shapes have none")
        return self


class Weapon(Record):
    damage: PositiveAmount  # per strike
    bonus: Amount = 0
    bonus_against: tuple[Attribute, ...] = ()
    range: Distance  # edge to edge
    range_slop: Distance = 1  # how far out of range a target must get to end an attack under way
    hits: tuple[Literal["ground", "air"], ...] = Field(min_length=1)
    period: Seconds = Field(ge=1 / 8)
    wind_up: Seconds = 0
    backswing: Seconds = 0  # how long after a strike the unit will not walk unbidden
    strikes: int = Field(1, ge=1, le=100)
    strike_gap: Seconds = 0  # 0: all land together
    missile_speed: Amount = 0  # 0: no time in flight
    delay: Seconds = 0  # from the strike to the harm, besides any flight
    splash: Splash | None = None
    cooldown_scale: PositiveAmount  # SMAC's divisor for the cooldown, in game loops

    @model_validator(mode="after")
    def _one_hit_at_a_time(self) -> Self:
        reach = self.range + self.range_slop
        flight = self.delay + (reach / self.missile_speed if self.missile_speed else 0)
        if self.strike_gap and (flight or self.strike_gap < 1 / 16):
            raise ValueError("strikes with a gap must be instant and at least 1/16 s apart")
        if flight and flight > self.period - 1 / 4:
            raise ValueError(
                "a missile must land before the next is fired; raise missile_speed or period"
            )
        if flight and self.splash and self.splash.shape == "burst":
            raise ValueError("a burst has no missile_speed or delay")
        return self


class Healing(Record):
    rate: PositiveAmount
    range: Distance
    scan_range: Distance = 6  # within which an enemy's healer looks for patients
    heals: tuple[Attribute, ...] = Field(min_length=1)
    energy_per_hp: PositiveAmount
    start_energy: Amount
    max_energy: PositiveAmount
    energy_regen: Amount

    @model_validator(mode="after")
    def _energy_fits(self) -> Self:
        if self.start_energy > self.max_energy:
            raise ValueError("start_energy exceeds max_energy")
        return self


class Unit(Record):
    hp: PositiveAmount
    shield: Amount = 0
    armour: Amount = 0
    hp_regen: Amount = 0
    radius: float = Field(ge=0.25, le=2)
    # How near to a cliff it can stand, if less than its radius. Only adjacent cells are searched.
    inner_radius: float = Field(1, ge=0.25, le=1)
    speed: float = Field(ge=0, le=8)  # any faster, it could stride over a cliff
    acceleration: PositiveAmount = 1000
    turn_rate: float = Field(1000, ge=16, le=2880)  # in degrees a second
    # A tall unit can be hit as ground or air, steps over cliffs and ground units, and meets fliers.
    layer: Literal["ground", "air", "tall"] = "ground"
    attributes: tuple[Attribute, ...] = ()
    weapon: Weapon | None = None
    healing: Healing | None = None

    @model_validator(mode="after")
    def _one_job(self) -> Self:
        if (self.weapon is None) == (self.healing is None):
            raise ValueError("a unit has either a weapon or healing")
        return self

    @property
    def footing(self) -> float:
        """The radius of ground that it needs."""
        return min(self.radius, self.inner_radius)


@functools.cache
def stock_units() -> dict[str, Unit]:
    """The units that come with the package, by name."""
    return read_data(DATA / "units.yaml", dict[str, Unit])
