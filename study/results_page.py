"""The figures and tables of docs/results.md, from the data that is kept with the project."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from study import figures
from study.data import BATTLE, EDGE_METRICS, LAST_TESTS, OURS
from twgq_fast import plot
from twgq_fast.analysis.battle.recording import Recording
from twgq_fast.analysis.curves.report import Report
from twgq_fast.files import replace_file
from twgq_fast.training.metrics import STRONG_EDGE

DOCS = Path(__file__).parents[1] / "docs"
PAGE, FIGURES = "results.md", "figures"
_ALL_TESTS = 10**9
_MARKED = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


class _Comparison(NamedTuple):
    """The runs of one figure and its table. No methods or no maps means all that there are."""

    batches: str  # how the names of the data files begin: the preset, then the subject
    methods: Sequence[str] = ()
    maps: Sequence[str] = ()

    def plot(self, **options: Any) -> Report:
        files = sorted(OURS.glob(f"{self.batches}*.csv"))
        return plot(files, methods=self.methods, maps=self.maps, **options)


_COMPARISONS = {
    "paper": _Comparison("paper_slow_weapons"),
    "methods": _Comparison("fast_slow_weapons", figures.METHODS),
    "temporal": _Comparison("fast_slow_weapons", figures.TEMPORAL),
    "fields": _Comparison("fast_slow_weapons", figures.FIELDS),
    "mmm2": _Comparison("fast_super_hard", maps=["MMM2"]),
    "super_hard": _Comparison("fast_super_hard", maps=["6h_vs_8z", "3s5z_vs_3s6z", "27m_vs_30m"]),
    "alternatives": _Comparison("paper_alternatives"),
}


def redraw(docs: Path) -> None:
    (docs / FIGURES).mkdir(exist_ok=True)
    for name, comparison in _COMPARISONS.items():
        comparison.plot(out=docs / FIGURES / f"{name}.png", smooth=LAST_TESTS)
    figures.draw_battle(OURS / BATTLE, docs / FIGURES / "graph.png")
    replace_file(docs / PAGE, with_tables((docs / PAGE).read_text("utf-8")).encode())


def with_tables(page: str) -> str:
    """`page`, with each table between its two marks made anew."""
    return _MARKED.sub(lambda found: f"{found[1]}\n{_table(found[2])}\n\n{found[3]}", page)


def _table(name: str) -> str:
    others = {"edges": _edges, "hubs": _hubs}
    return others[name]() if name in others else _win_rates(_COMPARISONS[name])


def _win_rates(comparison: _Comparison) -> str:
    """A row for each method, and two columns for each map."""
    finals, wholes = (comparison.plot(smooth=tests).rows for tests in (LAST_TESTS, _ALL_TESTS))
    cells: dict[str, dict[str, str]] = {}
    for final, whole in zip(finals, wholes, strict=True):
        row = cells.setdefault(final.method, {"Method": final.method})
        row[f"{final.map}: final"] = _percent(final.median, final.median_low, final.median_high)
        row[f"{final.map}: whole run"] = _percent(whole.mean, whole.mean_low, whole.mean_high)
    return _markdown(list(cells.values()))


def _edges() -> str:
    """Each statistic of TWG-Q's last weights, as its median over the seeds."""
    cells: dict[tuple[str, str], dict[str, str]] = {}
    for batches in "paper_slow_weapons", "fast_slow_weapons", "fast_super_hard":
        preset = batches.partition("_")[0]
        for metric, title in EDGE_METRICS.items():
            for row in _Comparison(batches, ["TWG-Q"]).plot(metric=metric).rows:
                names = {"Map": row.map, "Preset": f"`{preset}`"}
                cells.setdefault((preset, row.map), names)[title] = f"{row.median:.2f}"
    return _markdown(list(cells.values()))


def _hubs() -> str:
    """Each agent's strong edges with living teammates, summed over the recorded battle."""
    battle = Recording.from_npz((OURS / BATTLE).read_bytes())
    assert battle.field is not None and battle.weights is not None
    alive = battle.field.health[:-1, : battle.agents] > 0  # [T, N]
    pairs = alive[:, :, None] & alive[:, None] & ~np.eye(battle.agents, dtype=bool)
    edges = (pairs & (battle.weights >= STRONG_EDGE)).sum(0)  # [N, N]
    agents = [f"{index} {battle.field.unit_type[index]}" for index in range(battle.agents)]
    return _markdown(
        [
            {"Agent": title} | dict(zip(agents, map(str, counts), strict=True))
            for title, counts in (("Takes", edges.sum(1)), ("Gives", edges.sum(0)))
        ]
    )


def _percent(value: float, low: float | None, high: float | None) -> str:
    interval = "" if low is None or high is None else f" ({100 * low:.0f}–{100 * high:.0f})"
    return f"{100 * value:.0f}{interval}"


def _markdown(rows: list[dict[str, str]]) -> str:
    titles = list(dict.fromkeys(title for row in rows for title in row))
    body = ([row.get(title, "not run") for title in titles] for row in rows)
    return "\n".join(f"| {' | '.join(line)} |" for line in (titles, ["---"] * len(titles), *body))
