"""The simulator's units in the game's terms, as smac shows them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from twgq_fast.envs.drop_in.battle import COOLDOWN, ENERGY, HP, KIND, SHIELD, X, Y
from twgq_fast.envs.layout import Layout

_GAME_IDS = {
    "baneling": 9,
    "battlecruiser": 57,
    "colossus": 4,
    "ghost": 50,
    "hellion": 53,
    "hydralisk": 107,
    "marauder": 51,
    "marine": 48,
    "medivac": 54,
    "photon_cannon": 66,
    "spine_crawler": 98,
    "stalker": 74,
    "zealot": 73,
    "zergling": 105,
}
# A SMAC map defines its allies as new types, numbered after the game's own.
_FIRST_ALLY_ID, _FIRST_CUSTOM_ID = 2000, 3000
_MAP_TYPES = {
    "baneling zergling": "bane",
    "colossus": "colossus",
    "colossus stalker zealot": "colossi_stalkers_zealots",
    "hydralisk": "hydralisks",
    "marauder marine medivac": "MMM",
    "marine": "marines",
    "stalker": "stalkers",
    "stalker zealot": "stalkers_and_zealots",
    "zealot": "zealots",
}


class Position(NamedTuple):
    x: float
    y: float


@dataclass(frozen=True, slots=True)
class UnitView:
    """A unit at one moment, under the field names of the game's protocol."""

    tag: int
    name: str
    owner: int  # 1 for an ally, 2 for an enemy
    unit_type: int
    pos: Position
    radius: float
    is_flying: bool
    health: float
    health_max: float
    shield: float
    shield_max: float
    energy: float
    weapon_cooldown: float  # in game loops


class Roster:
    """The unit types of a layout."""

    def __init__(self, layout: Layout) -> None:
        self._kinds = kinds = layout.kinds
        # The allies' kinds come first, in slot order.
        self._ids = [
            _GAME_IDS.get(kind.name, _FIRST_CUSTOM_ID + i) if kind.is_enemy else _FIRST_ALLY_ID + i
            for i, kind in enumerate(kinds)
        ]
        self.kind_of = dict(zip(self._ids, kinds, strict=True))
        self.ally_ids = {kind.name: i for i, kind in self.kind_of.items() if not kind.is_enemy}
        self.map_type = _MAP_TYPES.get(" ".join(sorted(self.ally_ids)), "custom")

    def views(self, table: NDArray[np.float32]) -> tuple[dict[int, UnitView], dict[int, UnitView]]:
        """The allies and the enemies of `table` [units, UNIT_COLUMNS], each by slot."""
        sides: tuple[dict[int, UnitView], dict[int, UnitView]] = {}, {}
        for tag, row in enumerate(table.tolist(), 1):
            kind = self._kinds[int(row[KIND])]
            unit, side, alive = kind.unit, sides[kind.is_enemy], row[HP] > 0
            side[len(side)] = UnitView(
                tag=tag,
                name=kind.name,
                owner=1 + kind.is_enemy,
                unit_type=self._ids[int(row[KIND])],
                pos=Position(row[X], row[Y]),
                radius=unit.radius,
                is_flying=unit.layer == "air",
                health=row[HP] if alive else 0.0,
                health_max=unit.hp,
                shield=row[SHIELD] if alive else 0.0,
                shield_max=unit.shield,
                energy=row[ENERGY],
                weapon_cooldown=row[COOLDOWN],
            )
        return sides
