"""The figure's top row: the battlefield at each chosen step, with the graph drawn over it."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection, PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import SubFigure
from matplotlib.lines import Line2D
from matplotlib.path import Path
from numpy.typing import NDArray

from twgq_fast.analysis.battle.looks import (
    COLOURS,
    EDGE_BEND,
    EDGE_INSET,
    ORDER_SHIFT,
    ORDERS,
    PRECISION,
    Looks,
    Scene,
)
from twgq_fast.analysis.battle.recording import NOBODY

PANEL_INCHES = 3.6
_DASHES = (0, (3, 2))


def row_inches(scene: Scene, steps: Sequence[int]) -> float:
    """The row's height, with room for the titles and the legend."""
    return PANEL_INCHES * _aspect(scene, steps) + 0.4 + 0.2 * _legend_rows(scene, steps)


def _aspect(scene: Scene, steps: Sequence[int]) -> float:
    views = scene.stills[list(steps)]
    return float(np.clip(np.median(views[:, 3] / views[:, 2]), 0.7, 1.2))


def _legend_columns(steps: Sequence[int]) -> int:
    return max(2 * len(steps), 3)


def _legend_rows(scene: Scene, steps: Sequence[int]) -> int:
    return -(-(len(scene.kinds) + len(ORDERS) + 2) // _legend_columns(steps))


def draw_row(row: SubFigure, looks: Looks, steps: Sequence[int]) -> None:
    assert looks.scene is not None
    aspect = _aspect(looks.scene, steps)
    for axes, step in zip(row.subplots(1, len(steps), squeeze=False)[0], steps, strict=True):
        panel = _Panel(axes, looks, step, aspect)
        panel.draw_units()
        panel.draw_bars()
        if step < looks.recording.steps:
            panel.draw_orders()
            panel.draw_edges()
    keys, columns = _keys(looks, looks.scene), _legend_columns(steps)
    row.legend(handles=keys, loc="outside lower center", ncols=columns, frameon=False)


def _keys(looks: Looks, scene: Scene) -> list[Line2D]:
    keys = []
    for side, name in scene.kinds:
        key = Line2D([], [], lw=0, ms=8, label=f"{side} {name}")
        outline = Path([*scene.shapes[name], (0, 0)], closed=True)
        key.set(marker=outline, color=COLOURS[side], markerfacecolor=COLOURS[f"{side}_body"])
        keys.append(key)
    keys.append(Line2D([], [], lw=0, marker="x", color=COLOURS["muted"], label="dead"))
    for kind, (label, colour) in enumerate(ORDERS):
        if kind in scene.orders:
            keys.append(Line2D([], [], color=COLOURS[colour], ls=_DASHES, lw=0.8, label=label))
    if looks.weights is not None:
        label = f"j → i: weight ≥ {looks.threshold / PRECISION:g}"
        keys.append(Line2D([], [], color=COLOURS["edge"], label=label))
    return keys


class _Panel:
    """One step on its ground, drawn as field.js draws it."""

    def __init__(self, axes: Axes, looks: Looks, step: int, aspect: float) -> None:
        field, scene = looks.recording.field, looks.scene
        assert field is not None and scene is not None
        self._axes, self._looks, self._field, self._scene = axes, looks, field, scene
        self._step, self._agents = step, looks.recording.agents
        self._position, self._alive = field.position[step], field.health[step] > 0
        x, y, across, down = scene.stills[step]
        half = max(across, down / aspect) / 2
        self._cell = 0.95 * 72 * PANEL_INCHES / (2 * half)  # in points
        rows, columns = field.walkable.shape
        extent = 0, columns, 0, rows
        axes.imshow(scene.ground, origin="lower", extent=extent, interpolation="none")
        axes.set(xlim=(x - half, x + half), ylim=(y - half * aspect, y + half * aspect))
        axes.set(xticks=[], yticks=[], facecolor=COLOURS["void"], title=f"t = {step}")

    def draw_units(self) -> None:
        axes, position, radius = self._axes, self._position, self._scene.radius
        sides = ["ally" if unit < self._agents else "enemy" for unit in range(len(position))]
        dead = np.flatnonzero(~self._alive)
        colours = [COLOURS[sides[unit]] for unit in dead]
        x, y = position.T
        axes.scatter(x[dead], y[dead], s=12, c=colours, marker="x", lw=0.6, alpha=0.45)
        living = [unit for unit in np.argsort(-radius, kind="stable") if self._alive[unit]]
        shapes = [self._scene.shapes[name] for name in self._field.unit_type]
        bodies = PolyCollection(
            [position[unit] + radius[unit] * shapes[unit] for unit in living],
            facecolors=[COLOURS[f"{sides[unit]}_body"] for unit in living],
            edgecolors=[COLOURS[sides[unit]] for unit in living],
            lw=0.6,
            zorder=3,
        )
        axes.add_collection(bodies)
        for agent in np.flatnonzero(self._alive[: self._agents]):
            if (size := min(1.3 * radius[agent] * self._cell, 9)) >= 3:
                label = axes.text(x[agent], y[agent], str(agent), ha="center", va="center_baseline")
                label.set(size=size, color=COLOURS["ink"], clip_on=True, zorder=6, in_layout=False)

    def draw_bars(self) -> None:
        field, living = self._field, self._alive
        most = (field.max_health + field.max_shield)[living]
        health, shield = field.health[self._step, living], field.shield[self._step, living]
        radius = self._scene.radius[living, None]
        start = self._position[living] + radius * (-1, 1.35)
        for amount, colour in (most, "void"), (health + shield, "shield"), (health, "health"):
            end = start + radius * (2, 0) * (amount / most)[:, None]
            bars = LineCollection(list(np.stack([start, end], 1)), colors=COLOURS[colour])
            bars.set(linewidth=min(0.07 * self._cell, 2), capstyle="butt", zorder=4)
            self._axes.add_collection(bars)

    def draw_orders(self) -> None:
        kinds = self._scene.orders[self._step]
        units = np.flatnonzero(kinds != NOBODY)
        targets = self._field.target[self._step, units]
        heading = _direction(self._position[targets] - self._position[units])
        shifted = ORDER_SHIFT * _to_right(heading)
        start = self._position[units] + shifted
        end = self._position[targets] + shifted - heading * 1.3 * self._scene.radius[targets, None]
        colours = [COLOURS[ORDERS[kind][1]] for kind in kinds[units]]
        lines = list(np.stack([start, end], 1))
        self._axes.add_collection(
            LineCollection(lines, colors=colours, ls=_DASHES, lw=0.5, alpha=0.6)
        )
        self._axes.scatter(end[:, 0], end[:, 1], s=3, c=colours, lw=0, alpha=0.6)

    def draw_edges(self) -> None:
        """Arrows from j to i between living agents."""
        looks = self._looks
        if looks.weights is None:
            return
        weights = looks.weights[self._step]
        takers, givers = np.nonzero(looks.edges[self._step] & (weights >= max(looks.threshold, 1)))
        start, end = self._position[givers], self._position[takers]
        bend = (start + end) / 2 + EDGE_BEND * _to_right(end - start)
        heading, inset = _direction(end - bend), EDGE_INSET * self._scene.radius[:, None]
        start = start + _direction(bend - start) * inset[givers]
        tip = end - heading * inset[takers]
        strength = weights[takers, givers] / looks.top
        thinning = min(1, (20 / max(len(takers), 1)) ** 0.5)
        width = (0.5 + 1.4 * strength) * max(thinning, 0.2)
        head = heading * ((1.5 + 2.5 * width) / self._cell)[:, None]
        opacity = (0.5 + 0.45 * strength) * thinning**0.5
        colours = [(*to_rgb(COLOURS["edge"]), alpha) for alpha in opacity]
        codes = [Path.MOVETO, Path.CURVE3, Path.CURVE3]
        curves = [Path(points, codes) for points in np.stack([start, bend, tip - head], 1)]
        lines = PathCollection(curves, facecolors="none", edgecolors=colours, lw=width, zorder=5)
        self._axes.add_collection(lines).set_gid(f"edges-{self._step}")
        heads = np.stack([tip, *(tip - head + side * _to_right(head) for side in (0.4, -0.4))], 1)
        self._axes.add_collection(PolyCollection(list(heads), facecolors=colours, lw=0, zorder=5))


def _to_right(vectors: NDArray) -> NDArray:
    return vectors[:, ::-1] * (1, -1)


def _direction(vectors: NDArray) -> NDArray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)
