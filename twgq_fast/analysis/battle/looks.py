"""How a recording is shown: all that the page and the figure have in common."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex, to_rgb
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from twgq_fast.analysis.battle.recording import NOBODY, Battlefield, Recording
from twgq_fast.envs.scenario import short_name

COLOURS = {
    "ally": "#2b6cc4",
    "enemy": "#d1452f",
    "ally_body": "#bcd6f7",
    "enemy_body": "#f8c9bf",
    "edge": "#7a0177",
    "health": "#2e9e52",
    "shield": "#35b5e0",
    "ink": "#1f2430",
    "muted": "#6b7280",
    "idle": "#dcdee3",
    "void": "#aeb1b6",
}
HEAT = [to_hex(colour) for colour in colormaps["RdPu"](np.linspace(0, 1, 256))]
DARK = 0.55  # of the way along HEAT, from where a number on it has to be white
# What a unit does to its target, and the colour of the line between them.
ORDERS = (("attack", "ally"), ("enemy's attack", "enemy"), ("healing", "health"))
PRECISION = 1000  # weights are shown in whole thousandths, rounded down
EDGE_BEND = 0.2  # of its length, to the right, which parts an edge from the one that returns
EDGE_INSET = 0.7  # of a unit's radius from its centre, where an edge ends
ORDER_SHIFT = 0.06  # cells to the right, which part the lines of two who attack each other

_LOW_GROUND, _HIGH_GROUND = "#f4f2ec", "#ddd3b8"
_SMALLEST_RADIUS = 0.375
_BODY = 0.7  # of a unit's radius, which leaves room for the edges between units that touch
_SIGHT = 10  # cells
_CAMERA_STEPS = 3  # that a view looks ahead and back
_SHAPES = ((32, 0), (4, 45), (3, 270), (4, 0), (6, 0), (5, 90), (3, 90), (6, 90))  # sides, degrees


def map_label(name: str) -> str:
    """A map's name, or its file's without the folder, which is nobody else's business."""
    return "".join(letter if letter.isprintable() else "?" for letter in short_name(name))


@dataclass(frozen=True, slots=True)
class Scene:
    """How a battlefield is drawn. A view [T + 1, 4] has each step's centre and size, in cells."""

    ground: NDArray[np.float64]  # [Y, X, 3], RGB
    radius: NDArray[np.float32]  # [U], as drawn
    shapes: dict[str, NDArray[np.float64]]  # each unit type's corners [K, 2], for a radius of 1
    kinds: list[tuple[str, str]]  # the sides and types that are present
    orders: NDArray[np.intp]  # [T, U]: an index into ORDERS, or NOBODY without a target
    stills: NDArray[np.float64]  # the closest view of the fight at each step
    views: dict[str, NDArray[np.float64]]  # that move smoothly


class Looks:
    """A recording's captions, weights and scene, with edges under `threshold` hidden.

    Attributes:
        weights: [T, N, N] uint16, in 1/PRECISION, as are `threshold` and `top`.
        edges: [T, N, N] bool, the pairs of living agents. Only they are joined on the battlefield.
        plain_diagonal: every agent takes its own features whole, so the diagonal is left grey.
        top: the weight at the end of the colour scale.
    """

    def __init__(self, recording: Recording, threshold: float) -> None:
        self.recording, about, agents = recording, recording.about, recording.agents
        self.threshold = round(threshold * PRECISION)
        self.title = f"{about.method} on {map_label(about.map)}"
        reward = recording.reward.sum()
        self.result = f"{about.outcome} after {recording.steps} steps, return {reward:.2f}"
        trained = "" if about.env_steps is None else f", after {about.env_steps:,} training steps"
        self.source = f"{_world(about.env, about.game_version)}, seed {about.seed}{trained}"
        self.scene = None if recording.field is None else _scene(recording.field, agents)
        self.weights: NDArray[np.uint16] | None = None
        itself = np.eye(agents, dtype=bool)
        alive = np.ones(recording.actions.shape, bool)
        if recording.field is not None:
            alive = recording.field.health[:-1, :agents] > 0
        self.edges = alive[:, None] & alive[..., None] & ~itself
        self.plain_diagonal, self.top = True, PRECISION
        if recording.weights is not None:
            scaled = np.nan_to_num(recording.weights).clip(0, 1) * np.float32(PRECISION)
            self.weights = weights = scaled.astype(np.uint16)
            self.plain_diagonal = bool((weights[:, itself] == PRECISION).all())
            largest = weights.max(initial=0, where=~(itself & self.plain_diagonal))
            # In a large team all weights are small, and a scale up to 1 would show none.
            self.top = next(
                top for top in (20, 50, 100, 200, 400, 600, 800, 1000) if top >= largest
            )

    def notes(self, steps: Sequence[int] | None = None) -> list[str]:
        """Why a user may not see what they came for, in the battle or at the figure's `steps`."""
        exact, notes = self.recording.weights, []
        if exact is None or self.weights is None:
            return [f"No graph: {self.recording.about.method} has no weights between its agents."]
        if not ((exact >= 0) & (exact <= 1 + 1 / PRECISION)).all():
            notes.append("Weights outside 0 to 1 are drawn as 0 or 1; the arrays keep them.")
        if self.scene is None:
            return [*notes, "This environment has no units to draw, so the heat map stands alone."]
        strongest, where = self.weights.max((1, 2), initial=0, where=self.edges), ""
        if steps is not None and strongest.max() >= self.threshold:
            strongest = np.pad(strongest, (0, 1))[list(steps)]  # the last position has no weights
            where = " at the figure's steps"
        if strongest.max() < self.threshold:
            notes.append(
                f"No edge{where} reaches the threshold of {self.threshold / PRECISION:g}; "
                f"the strongest weighs {strongest.max() / PRECISION:.3f}."
            )
        return notes


def _world(env: str, version: str | None) -> str:
    if env in ("smac", "smacv2"):
        return f"StarCraft II {version} through {env}" if version else f"StarCraft II through {env}"
    return {"sim": "Simulator, not StarCraft II", "pettingzoo": "PettingZoo"}.get(
        env, "Your own environment"
    )


def _scene(field: Battlefield, agents: int) -> Scene:
    types = field.unit_type.tolist()
    sides = ["ally"] * agents + ["enemy"] * (len(types) - agents)
    names, counts = np.unique(field.unit_type, return_counts=True)
    commonest = names[np.argsort(-counts, kind="stable")].tolist()
    alive = field.health > 0
    is_enemy = np.arange(len(types)) >= agents
    team = alive & ~is_enemy
    orders = np.where(is_enemy[field.target] == is_enemy, 2, is_enemy)
    playable = np.argwhere(field.walkable)[:, ::-1]
    low, high = playable.min(0) - 1, playable.max(0) + 2
    action = _in_action(field, team)
    return Scene(
        ground=_ground(field),
        radius=np.maximum(field.radius, _SMALLEST_RADIUS) * np.float32(_BODY),
        shapes={name: _shape(*_SHAPES[i % len(_SHAPES)]) for i, name in enumerate(commonest)},
        kinds=list(dict.fromkeys(zip(sides, types, strict=True))),
        orders=np.where(field.target == NOBODY, NOBODY, orders),
        stills=_follow(field, action, 0),
        views={
            "action": _follow(field, action, _CAMERA_STEPS),
            "team": _follow(field, team, _CAMERA_STEPS),
            "map": np.tile(np.r_[(low + high) / 2, high - low], (len(alive), 1)),
        },
    )


def _ground(field: Battlefield) -> NDArray[np.float64]:
    heights = field.height[field.walkable]
    rise = (field.height - heights.min()) / (np.ptp(heights) or 1)
    low, high = np.array(to_rgb(_LOW_GROUND)), np.array(to_rgb(_HIGH_GROUND))
    shades = low + (high - low) * rise[..., None]
    return np.where(field.walkable[..., None], shades, to_rgb(COLOURS["void"]))


def _shape(sides: int, degrees: float) -> NDArray[np.float64]:
    """A regular polygon with nearly a unit circle's area."""
    angles = math.radians(degrees) + math.tau * np.arange(sides) / sides
    reach = (math.tau / (sides * math.sin(math.tau / sides))) ** 0.4
    return reach * np.stack([np.cos(angles), np.sin(angles)], 1)


def _in_action(field: Battlefield, team: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """[T + 1, U]: the living `team`, and the enemies who are not far behind the nearest."""
    shown = (field.health > 0) & team.any(1, keepdims=True)
    for position, allies, alive in zip(field.position, team, shown, strict=True):
        if (foes := alive & ~allies).any():
            apart = np.linalg.norm(position[:, None] - position[allies], axis=-1).min(1)
            alive &= apart <= max(_SIGHT, apart[foes].min() + _SIGHT / 2)
    return shown


def _follow(field: Battlefield, shown: NDArray[np.bool_], reach: int) -> NDArray[np.float64]:
    """A view of the units that are `shown` [T + 1, U], smoothed over `reach` steps each way."""
    shown = shown.copy()
    for step in np.flatnonzero(~shown.any(1)):  # stay where the last of them fell
        shown[step] = shown[step - 1]
    margin = field.radius[:, None] + 0.7
    # With the upper corner negated, the smallest values hold all.
    corners = np.concatenate([field.position - margin, -field.position - margin], -1)
    box = np.where(shown[..., None], corners, np.inf).min(1).astype(np.float64)
    # Each box that the mean takes in holds this step's, so the mean does too.
    for merge in np.min, np.mean:
        padded = np.pad(box, [(reach, reach), (0, 0)], "edge")
        box = merge(sliding_window_view(padded, 2 * reach + 1, axis=0), axis=-1)
    low, high = box[:, :2], -box[:, 2:]
    return np.concatenate([(low + high) / 2, np.maximum(high - low, (8, 5))], 1)
