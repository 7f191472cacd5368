"""The ground that a battle is fought on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from twgq_fast.envs.data_file import DATA
from twgq_fast.errors import UserError, unknown_name

Point = tuple[float, float]

BORDER = 2  # cells on each edge of a SMAC map that lie outside the playable area
NO_GROUND, LOW, HIGH, RAMP, CLIFF = "#12/^"
# The game reports heights from -16 to 16 as one byte.
_HEIGHTS = {NO_GROUND: 1, LOW: 8, HIGH: 10, RAMP: 9, CLIFF: 9}


@dataclass(frozen=True, slots=True)
class Terrain:
    walkable: NDArray[np.bool_]  # [y, x]
    cliffs: NDArray[np.bool_]  # [y, x]: between two levels, which only tall units can cross
    height: NDArray[np.float32]  # [y, x], as SMAC reports it: from 0 to 1
    low: Point  # corners of the playable area
    high: Point

    def has_room(self, centre: Point, radius: float) -> bool:
        """Whether the square round a body lies on walkable ground."""
        x, y = centre
        return all(
            self.low[0] <= corner_x < self.high[0]
            and self.low[1] <= corner_y < self.high[1]
            and self.walkable[int(corner_y), int(corner_x)]
            for corner_x in (x - radius, x, x + radius)
            for corner_y in (y - radius, y, y + radius)
        )


def from_rows(rows: Sequence[str]) -> Terrain:
    """The terrain drawn by `rows`: one character per cell, north at the top."""
    cells = np.array([list(row) for row in reversed(rows)])
    high = np.pad(cells == HIGH, 1)
    beside_high = high[:-2, 1:-1] | high[2:, 1:-1] | high[1:-1, :-2] | high[1:-1, 2:]
    cells[(cells == LOW) & beside_high] = CLIFF
    playable = np.pad(np.ones_like(cells, bool)[BORDER:-BORDER, BORDER:-BORDER], BORDER)
    levels = sum(level * (cells == cell) for cell, level in _HEIGHTS.items())
    return Terrain(
        walkable=playable & (cells != NO_GROUND) & (cells != CLIFF),
        cliffs=playable & (cells == CLIFF),
        height=np.asarray((levels + 16) * 255 // 32 / 255, np.float32),
        low=(BORDER, BORDER),
        high=(cells.shape[1] - BORDER, cells.shape[0] - BORDER),
    )


def load_terrain(name: str) -> Terrain:
    paths = {path.stem: path for path in sorted((DATA / "terrain").glob("*.txt"))}
    if name not in paths:
        raise UserError(unknown_name("terrain", name, paths))
    return from_rows(paths[name].read_text(encoding="ascii").split())
