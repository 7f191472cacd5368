"""Unit statistics. Distances are in cells and times in game seconds."""

import functools
from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from twgq_fast.envs.data_file import DATA, Record, read_data

Layer = Literal["ground", "air"]
Attribute = Literal["light", "armoured", "biological", "mechanical"]


class Weapon(Record):
    damage: PositiveFloat  # per strike
    bonus: NonNegativeFloat = 0
    bonus_against: tuple[Attribute, ...] = ()
    range: NonNegativeFloat  # edge to edge
    hits: tuple[Layer, ...] = Field(min_length=1)
    period: PositiveFloat
    wind_up: NonNegativeFloat = 0
    backswing: NonNegativeFloat = 0  # how long after a strike the unit will not walk unbidden
    strikes: PositiveInt = 1
    strike_gap: NonNegativeFloat = 0
    missile_speed: NonNegativeFloat = 0  # 0: the hit is instant
    cooldown_scale: PositiveFloat  # SMAC's divisor for the cooldown, in game loops

    @model_validator(mode="after")
    def _one_hit_at_a_time(self) -> Self:
        if self.strikes > 1 and (self.missile_speed or self.strike_gap < 1 / 16):
            raise ValueError("several strikes must be instant and at least 1/16 s apart")
        if self.missile_speed and self.range + 1 > self.missile_speed * (self.period - 1 / 4):
            raise ValueError("a missile must land before the next is fired")
        return self


class Healing(Record):
    rate: PositiveFloat
    range: NonNegativeFloat
    heals: tuple[Attribute, ...] = Field(min_length=1)
    energy_per_hp: PositiveFloat
    start_energy: NonNegativeFloat
    max_energy: PositiveFloat
    energy_regen: NonNegativeFloat


class Unit(Record):
    hp: PositiveFloat
    shield: NonNegativeFloat = 0
    armour: NonNegativeFloat = 0
    hp_regen: NonNegativeFloat = 0
    radius: float = Field(ge=0.25, le=1)  # only adjacent cells are searched for cliffs
    speed: NonNegativeFloat
    acceleration: PositiveFloat = 1000
    layer: Layer = "ground"
    attributes: tuple[Attribute, ...] = ()
    weapon: Weapon | None = None
    healing: Healing | None = None

    @model_validator(mode="after")
    def _one_job(self) -> Self:
        if (self.weapon is None) == (self.healing is None):
            raise ValueError("a unit has either a weapon or healing")
        return self


@functools.cache
def stock_units() -> dict[str, Unit]:
    """The units that come with the package, by name."""
    return read_data(DATA / "units.yaml", dict[str, Unit])
