"""The ground that a battle is fought on."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from twgq_fast.envs.data_file import DATA
from twgq_fast.errors import UserError, unknown_name

Point = tuple[float, float]

BORDER = 2  # cells on each edge of a SMAC map that lie outside the playable area


@dataclass(frozen=True, slots=True)
class Terrain:
    walkable: NDArray[np.bool_]  # [y, x]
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


def load_terrain(name: str) -> Terrain:
    """Read a grid of one character per cell, north at the top, in which # is no ground."""
    paths = {path.stem: path for path in sorted((DATA / "terrain").glob("*.txt"))}
    if name not in paths:
        raise UserError(unknown_name("terrain", name, paths))
    rows = paths[name].read_text(encoding="ascii").split()
    ground = np.array([[cell != "#" for cell in row] for row in reversed(rows)])
    height, width = ground.shape
    walkable = np.pad(ground[BORDER:-BORDER, BORDER:-BORDER], BORDER)
    return Terrain(walkable, (BORDER, BORDER), (width - BORDER, height - BORDER))
