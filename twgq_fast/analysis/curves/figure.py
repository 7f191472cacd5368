"""Drawing the panels."""

import io
import math
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.ticker import EngFormatter, MaxNLocator

from twgq_fast.analysis.curves.labels import TITLES
from twgq_fast.analysis.curves.panels import Panel, View, is_share
from twgq_fast.analysis.curves.run import OURS, RETURN, SECONDS, WINS, env_title
from twgq_fast.analysis.curves.statistics import Stretch, stretches

# The built-in methods' first, in the order of TITLES. The lengths share no factor, so a pair of
# colour and marker does not come back; markers also serve in grey and for the colour-blind.
_COLOURS = (
    *("#d7191c", "#1f6fc0", "#1a9850", "#7f7f7f", "#f28e00", "#8e44ad", "#00b2c7", "#8c564b"),
    *("#e868b4", "#111111", "#a3a500", "#1b2a78", "#00695c"),
)
_GREY = "#555555"
_MARKERS = "os^vDPX<>*hp"
_DASHES = {"solid": "-", "dashed": (0, (4, 2)), "dotted": ":", "dash-dotted": "-."}
_STYLE: dict[str, Any] = {
    "text.parse_math": False,  # a $ in a name is a dollar sign
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.6,
    "lines.markersize": 5,
    "lines.linewidth": 1.2,
    "lines.markeredgewidth": 0,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "twgq",
}
# Without dates, the same curves give the same bytes.
_UNDATED: dict[str, Any] = {"png": {}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}
_Y_TITLES = {WINS: "Test win rate", RETURN: "Test return"}
_PANEL_INCHES = 3.6, 2.8
_LEGEND_WRAP = 60


def draw(panels: Sequence[Panel], methods: Sequence[str], view: View) -> Figure:
    """`methods` gives the legend's order."""
    columns = 2 if len(panels) == 4 else min(len(panels), max(3, math.isqrt(len(panels))))
    rows = math.ceil(len(panels) / columns)
    scale = 1.4 if len(panels) == 1 else 1
    looks = _looks(panels, methods)
    with matplotlib.style.context(["default", _STYLE]):
        size = _PANEL_INCHES[0] * columns * scale, _PANEL_INCHES[1] * rows * scale
        figure = Figure(size, layout=ConstrainedLayoutEngine(w_pad=0.08, h_pad=0.07))
        has_tails = [
            _draw_panel(figure.add_subplot(rows, columns, place), panel, looks, view)
            for place, panel in enumerate(panels, 1)
        ]
        _add_legend(figure, looks, _caption(panels, view, any(has_tails)))
    return figure


def render(panels: Sequence[Panel], methods: Sequence[str], view: View, kind: str) -> bytes:
    file = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # `lacks_glyphs` says it once
        draw(panels, methods, view).savefig(file, format=kind, dpi=200, metadata=_UNDATED[kind])
    return file.getvalue()


def lacks_glyphs(text: str) -> bool:
    known = get_font(findfont("DejaVu Sans")).get_charmap()
    return any(ord(character) not in known for character in text)


def _looks(panels: Sequence[Panel], methods: Sequence[str]) -> dict[str, dict[str, Any]]:
    """A built-in method has the same colour in every figure. The rest take those left over."""
    runs = {series.method: series.runs[0] for panel in panels for series in panel.series}
    drawn = [method for method in methods if method in runs]
    places: dict[str, int] = {}
    # A variant takes its method's colour only where the method itself is absent.
    for method in sorted(drawn, key=lambda method: method not in TITLES.values()):
        if runs[method].trainer == OURS and runs[method].algo in TITLES:
            place = list(TITLES).index(runs[method].algo)
            if place not in places.values():
                places[method] = place
    free = (place for place in count() if place not in places.values())
    looks = {}
    for method in drawn:
        place = places[method] if method in places else next(free)
        colour, marker = _COLOURS[place % len(_COLOURS)], _MARKERS[place % len(_MARKERS)]
        looks[method] = {"color": colour, "marker": marker}
    return looks


def _draw_panel(axes: Axes, panel: Panel, looks: Mapping[str, dict[str, Any]], view: View) -> bool:
    """Returns whether some curve goes on with fewer seeds."""
    envs = sorted({series.env for series in panel.series}, key=lambda env: (env != "sim", env))
    dashes = {env: list(_DASHES)[index % len(_DASHES)] for index, env in enumerate(envs)}
    parts = [stretches(series.curves, view.until) for series in panel.series]
    end = max(each[-1].x[-1] for each in parts)
    x_unit = _label_x(axes, view, end)
    y_unit = 0.01 if is_share(panel.metric) else 1
    shade = 0.2 if len(parts) <= 4 else 0.11
    for index, (series, (whole, *tails)) in enumerate(zip(panel.series, parts, strict=True)):
        look, dash = looks[series.method], _DASHES[dashes[series.env]]
        colour, x = look["color"], whole.x / x_unit
        if whole.seeds > 1:
            low, high = whole.low / y_unit, whole.high / y_unit
            axes.fill_between(x, low, high, color=colour, alpha=shade, linewidth=0)
        every = max(len(x) // 6, 1)
        first = every * index // len(parts)  # staggered, so that curves at 0 do not hide each other
        axes.plot(
            x,
            whole.median / y_unit,
            **look,
            label=series.method,
            linestyle=dash,
            markevery=(first, every),
            clip_on=False,  # or the first and last markers would be cut in half
            zorder=3 - index / len(parts),  # the first method on top
        )
        for tail in tails:
            _draw_tail(axes, tail, (x_unit, y_unit), end, color=colour, linestyle=dash)

    axes.set_xlim(0, end / x_unit or 1)
    title = _Y_TITLES.get(panel.metric, panel.metric)
    axes.set_ylabel(f"{title} (%)" if is_share(panel.metric) else title)
    if is_share(panel.metric):
        axes.set_ylim(-2, 102)
    where = [env_title(env) + (f" ({dashes[env]})" if len(envs) > 1 else "") for env in envs]
    axes.set_title(textwrap.fill(panel.map, 34, max_lines=3), fontweight="bold", pad=15)
    below_title = {"transform": axes.transAxes, "ha": "center", "fontsize": 8, "color": _GREY}
    axes.text(0.5, 1.025, ", ".join(where), below_title)
    return any(len(each) > 1 for each in parts)


def _draw_tail(
    axes: Axes, tail: Stretch, units: tuple[float, float], end: float, **look: Any
) -> None:
    """A line of its own, since the median jumps where a seed drops out."""
    x, y = tail.x / units[0], tail.median / units[1]
    axes.plot(x, y, linewidth=0.6, alpha=0.6, **look)
    if tail.x[-1] - tail.x[0] > 0.06 * end:
        axes.annotate(
            f"n={tail.seeds}",
            (x[-1], y[-1]),
            (0, -8),
            textcoords="offset points",
            ha="right",
            fontsize=6.5,
            color=look["color"],
            zorder=4,
            path_effects=[withStroke(linewidth=2, foreground="white")],
        )


def _label_x(axes: Axes, view: View, end: float) -> float:
    """Returns the axis's unit, in steps or seconds."""
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    if view.axis != SECONDS:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.set_xlabel("Environment steps")
        return 1
    name, unit = ("h", 3600) if end > 3 * 3600 else ("min", 60) if end > 300 else ("s", 1)
    axes.set_xlabel(f"Wall-clock time ({name})")
    return unit


def _caption(panels: Sequence[Panel], view: View, has_tails: bool) -> str:
    counts = [len(series.runs) for panel in panels for series in panel.series]
    seeds = f"{min(counts)} to {max(counts)}" if min(counts) < max(counts) else counts[0]
    caption = "One seed each" if seeds == 1 else f"Median and quartiles of {seeds} seeds"
    if view.smooth > 1:
        caption += f", smoothed over {view.smooth} tests"
    return f"{caption}. Thin lines go on with fewer seeds." if has_tails else f"{caption}."


def _add_legend(figure: Figure, looks: Mapping[str, dict[str, Any]], caption: str) -> None:
    """Below the panels, in as many columns as fit. The figure grows to hold it."""
    handles = [Line2D([], [], **look) for look in looks.values()]
    labels = [textwrap.fill(method, _LEGEND_WRAP, max_lines=4) for method in looks]
    width, height = figure.get_size_inches()
    for rows in range(1, len(labels) + 1):
        legend = figure.legend(
            handles,
            ["-"] * len(labels),
            loc="outside lower center",
            ncols=math.ceil(len(labels) / rows),
            frameon=False,
            columnspacing=1.4,
            title=textwrap.fill(caption, int(width * 15)),
            title_fontsize=8,
        )
        legend.get_title().set_color(_GREY)
        # Set afterwards, since some releases drop a label that begins with an underscore.
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(label)
        box = legend.get_window_extent()
        if box.width / figure.dpi < width - 0.2 or rows == len(labels):
            break
        legend.remove()
    figure.set_size_inches(
        max(width, box.width / figure.dpi + 0.2), height + box.height / figure.dpi
    )
