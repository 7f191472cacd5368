"""The static figure: the battle and the heat map at chosen steps, over the agents' health."""

import io
import warnings
from collections.abc import Sequence
from textwrap import wrap

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, ListedColormap
from matplotlib.figure import Figure, SubFigure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from twgq_fast.analysis.battle import figure_field
from twgq_fast.analysis.battle.figure_field import PANEL_INCHES
from twgq_fast.analysis.battle.looks import COLOURS, DARK, HEAT, PRECISION, Looks
from twgq_fast.analysis.battle.recording import Battlefield, Recording
from twgq_fast.analysis.curves.figure import lacks_glyphs

MAX_STEPS = 8
_DEFAULT_SHARES = 0.1, 0.35, 0.6, 0.9  # of the way from the first blow to the last step
_MAX_LINES = 10  # more agents' lines cannot be told apart
_MAX_NUMBERED = 6  # more agents' cells have no room for numbers
_LETTERS_PER_INCH = 11
_HATCHES = ("////", COLOURS["muted"]), ("\\" * 4, "white")  # one for pale cells, one for dark
_STYLE = {
    "text.parse_math": False,  # a name may hold a $
    "font.size": 9,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "axes.edgecolor": COLOURS["muted"],
    "hatch.linewidth": 0.3,
}


def choose_steps(recording: Recording, asked: Sequence[int] | None) -> tuple[list[int], list[str]]:
    """The steps to show, and notes on any that the battle did not reach."""
    last = recording.steps - 1
    if asked is None:
        first = 0 if recording.field is None else _first_blow(recording.field)
        return sorted({round(first + share * (last - first)) for share in _DEFAULT_SHARES}), []
    # The position after the last step has units to show, but no weights.
    end = last if recording.field is None else recording.steps
    late = ", ".join(str(step) for step in asked if step > end)
    note = (
        f"It was over after {recording.steps} steps, so the figure shows {last} in place of {late}."
    )
    return sorted({int(step) if step <= end else last for step in asked}), [note] if late else []


def _first_blow(field: Battlefield) -> int:
    """The first step in which a unit is harmed, or 0 if none ever is."""
    return int((np.diff(field.health + field.shield, axis=0) < 0).any(1).argmax())


def font_notes(looks: Looks, kind: str) -> list[str]:
    names = [] if looks.scene is None else list(looks.scene.shapes)
    if kind == "svg" or not lacks_glyphs(" ".join([looks.title, *names])):
        return []
    return ["The figure's font lacks some letters of the names; --format svg keeps them."]


def render(looks: Looks, steps: Sequence[int], kind: str) -> bytes:
    file = io.BytesIO()
    # The user's own settings, such as text.usetex, would read names as markup.
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # `font_notes` says it once
        draw(looks, steps).savefig(file, format=kind, dpi=170)
    return file.getvalue()


def draw(looks: Looks, steps: Sequence[int]) -> Figure:
    field, scene = looks.recording.field, looks.scene
    heights = {} if scene is None else {"field": figure_field.row_inches(scene, steps)}
    heights |= {} if looks.weights is None else {"heat": PANEL_INCHES - 0.3}
    heights |= {} if scene is None else {"health": 2.4}
    caption = [f"{looks.title}: {looks.result}", looks.source, *looks.notes(steps)]
    width = max(PANEL_INCHES * len(steps), 7)
    caption = [part for line in caption for part in wrap(line, int(_LETTERS_PER_INCH * width))]
    size = width, sum(heights.values()) + 0.2 * (len(caption) + 1)
    figure = Figure(size, layout="constrained")
    figure.suptitle("\n".join(caption))
    parts = figure.subfigures(len(heights), height_ratios=list(heights.values()), squeeze=False)
    rows = dict(zip(heights, parts[:, 0], strict=True))
    if field is not None:
        figure_field.draw_row(rows["field"], looks, steps)
        _draw_health(rows["health"].subplots(), field, looks.recording.agents, steps)
    if looks.weights is not None:
        _draw_heat_row(rows["heat"], looks, steps)
    return figure


def _draw_heat_row(row: SubFigure, looks: Looks, steps: Sequence[int]) -> None:
    assert looks.weights is not None
    recording, agents, top = looks.recording, looks.recording.agents, looks.top / PRECISION
    panels = row.subplots(1, len(steps), squeeze=False)[0]
    colours = ListedColormap(HEAT).with_extremes(bad=COLOURS["idle"])
    for axes, step in zip(panels, steps, strict=True):
        is_over = step == recording.steps
        hidden = np.eye(agents, dtype=bool) & looks.plain_diagonal | is_over
        weights = looks.weights[min(step, recording.steps - 1)] / PRECISION
        image = axes.imshow(
            np.where(hidden, np.nan, weights),
            colours,
            vmin=0,
            vmax=top,
            interpolation="none",
        )
        if agents <= _MAX_NUMBERED:
            for i, j in np.argwhere(~hidden):
                ink = "white" if weights[i, j] > DARK * top else COLOURS["ink"]
                axes.text(j, i, f"{weights[i, j]:.3f}", ha="center", va="center", color=ink, size=8)
        axes.set_xlabel("from agent j")
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_locator(_whole_numbers())
        if recording.field is None:
            axes.set_title(f"t = {step}")
        elif is_over:
            axes.text(0.5, 0.5, "the battle is over", ha="center", transform=axes.transAxes)
        else:
            _hatch(axes, np.flatnonzero(recording.field.health[step, :agents] <= 0), agents)
    panels[0].set_ylabel("agent i takes")
    label = "weight" if recording.field is None else "weight (hatched: dead)"
    row.colorbar(image, cax=panels[-1].inset_axes((1.04, 0, 0.05, 1)), label=label)


def _whole_numbers() -> MaxNLocator:
    return MaxNLocator(12, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)


def _hatch(axes: Axes, dead: NDArray[np.intp], agents: int) -> None:
    for agent in dead:
        for corner, size in ((0, agent), (agents, 1)), ((agent, 0), (1, agents)):
            for hatch, colour in _HATCHES:
                band = Rectangle((corner[0] - 0.5, corner[1] - 0.5), *size, hatch=hatch, lw=0)
                band.set(fill=False, edgecolor=colour)
                axes.add_artist(band)


def _draw_health(axes: Axes, field: Battlefield, agents: int, steps: Sequence[int]) -> None:
    total = (field.health + field.shield)[:, :agents]
    name = "health + shield" if field.max_shield[:agents].any() else "health"
    if agents <= _MAX_LINES:
        for agent, values in enumerate(total.T):
            axes.plot(values, label=f"{agent} {field.unit_type[agent]}", clip_on=False)
        axes.set(ylabel=name, ylim=(0, None), xlim=(0, len(total) - 1))
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, labelspacing=0.3)
    else:
        share = total / (field.max_health + field.max_shield)[:agents]
        shares = np.where(share > 0, share, np.nan).T
        greens = LinearSegmentedColormap.from_list("health", ["#fdf3b0", COLOURS["health"]])
        colours = greens.with_extremes(bad=COLOURS["idle"])
        image = axes.imshow(shares, colours, vmin=0, vmax=1, aspect="auto", interpolation="none")
        axes.figure.colorbar(image, label=f"share of {name} (grey: dead)", pad=0.01)
        axes.set_ylabel("agent")
        axes.yaxis.set_major_locator(_whole_numbers())
    axes.set_xlabel("step t")
    axes.xaxis.set_major_locator(_whole_numbers())
    for step in steps:
        axes.axvline(step, color=COLOURS["ink"], linestyle=":", linewidth=0.8)
