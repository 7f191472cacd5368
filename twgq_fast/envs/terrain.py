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
    height: NDArray[np.float32]  # [y, x], as the game reports it: from 0 to 1
    low: Point  # corners of the playable area
    high: Point

    @property
    def smac_height(self) -> NDArray[np.float32]:
        """The heights as the smac package reads them, which is with north and south swapped."""
        return self.height[::-1]

    def reachable(self, start: Point) -> NDArray[np.bool_]:
        """The cells [y, x] that can be walked to from `start`."""
        y, x = np.indices(self.walkable.shape)
        reached = self.walkable & (x == int(start[0])) & (y == int(start[1]))
        while (rim := _beside(reached) & self.walkable & ~reached).any():
            reached |= rim
        return reached

    def has_room(
        self, places: NDArray[np.float64], radius: float, start: Point
    ) -> NDArray[np.bool_]:
        """Whether the square round each of `places` [K, 2] lies on ground joined to `start`."""
        ground = self.reachable(start)
        # The border is never walkable, so it can stand for all that lies beyond it.
        last = np.array(ground.shape[::-1]) - 1
        cells = [(places + offset).astype(int).clip(0, last) for offset in (-radius, 0, radius)]
        return np.all([ground[up[:, 1], along[:, 0]] for up in cells for along in cells], 0)


def _beside(cells: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The cells [y, x] that share an edge with one of `cells`."""
    padded = np.pad(cells, 1)
    return padded[:-2, 1:-1] | padded[2:, 1:-1] | padded[1:-1, :-2] | padded[1:-1, 2:]


def from_rows(rows: Sequence[str]) -> Terrain:
    """The terrain drawn by `rows`: one character per cell, north at the top."""
    cells = np.array([list(row) for row in reversed(rows)])
    cells[(cells == LOW) & _beside(cells == HIGH)] = CLIFF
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
