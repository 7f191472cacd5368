"""The ground that a battle is fought on."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from twgq_fast.envs.data_file import DATA
from twgq_fast.errors import UserError, find_name

Point = tuple[float, float]

MIN_CELLS, MAX_CELLS = 8, 64  # along each edge
BORDER = 2  # cells on each edge of a SMAC map that lie outside the playable area
NO_GROUND, LOW, HIGH, RAMP, CLIFF = "#12/^"
LEGEND = "# is no ground, . or 1 low ground, 2 high ground, / a ramp and ^ a cliff"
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


@functools.cache
def terrain_names() -> tuple[str, ...]:
    """The terrains that come with the package."""
    return tuple(sorted(path.stem for path in (DATA / "terrain").glob("*.txt")))


def clean_terrain(given: object) -> str:
    """A stock terrain's name as the package spells it, or the checked lines of a drawing."""
    if isinstance(given, list) and all(isinstance(row, str) for row in given):
        given = "\n".join(given)
    # Outside a block YAML joins the lines, and drops those that start with # as comments.
    if not isinstance(given, str) or ("\n" not in given.strip() and len(given.split()) != 1):
        raise UserError(
            f"expected one of {', '.join(terrain_names())}, or rows drawn under `terrain: |`"
        )
    rows = [row.rstrip() for row in given.strip().split("\n")]
    if len(rows) == 1:
        return find_name("terrain", rows[0], terrain_names())
    rows = [row.replace(".", LOW) for row in rows]
    _check_rows(rows)
    return "\n".join(rows) + "\n"


def _check_rows(rows: Sequence[str]) -> None:
    width, height = len(rows[0]), len(rows)
    if not MIN_CELLS <= min(width, height) <= max(width, height) <= MAX_CELLS:
        raise UserError(
            f"is {width} by {height} cells, and each edge must have {MIN_CELLS} to {MAX_CELLS}"
        )
    for number, row in enumerate(rows, 1):
        for column, cell in enumerate(row, 1):
            if cell not in _HEIGHTS:
                raise UserError(f"row {number}, column {column}: unknown cell {cell!r}; {LEGEND}")
        if len(row) != width:
            raise UserError(f"row {number} ends at column {len(row)}, but row 1 at column {width}")


def terrain_rows(terrain: str) -> list[str]:
    """The rows of a stock terrain or a drawing, as `clean_terrain` gives them."""
    if "\n" not in terrain:
        terrain = (DATA / "terrain" / f"{clean_terrain(terrain)}.txt").read_text(encoding="ascii")
    return terrain.split()


def load_terrain(terrain: str) -> Terrain:
    return from_rows(terrain_rows(terrain))
