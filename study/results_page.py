"""The figures and tables of docs/results.md, from the data that is kept with the project."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from study import figures
from study.data import BATTLE, EDGE_METRICS, LAST_TESTS, OURS
from twgq_fast import plot
from twgq_fast.analysis.battle.recording import Recording
from twgq_fast.files import replace_file
from twgq_fast.training.metrics import STRONG_EDGE

DOCS = Path(__file__).parents[1] / "docs"
PAGE, FIGURES = "results.md", "figures"
_ALL_TESTS = 10**9
_MARKED = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)

# For each figure and its table: the data files' pattern, and the methods, or none for all.
_COMPARISONS = {
    "paper": ("paper_slow_weapons*.csv", ()),
    "methods": ("fast_slow_weapons*.csv", figures.METHODS),
    "temporal": ("fast_slow_weapons*.csv", figures.TEMPORAL),
    "fields": ("fast_slow_weapons*.csv", figures.FIELDS),
    "super_hard": ("fast_super_hard*.csv", ()),
}


def redraw(docs: Path) -> None:
    (docs / FIGURES).mkdir(exist_ok=True)
    for name, (pattern, methods) in _COMPARISONS.items():
        file = docs / FIGURES / f"{name}.png"
        plot(_files(pattern), out=file, methods=methods, smooth=LAST_TESTS)
    figures.draw_battle(OURS / BATTLE, docs / FIGURES / "graph.png")
    replace_file(docs / PAGE, with_tables((docs / PAGE).read_text("utf-8")).encode())


def with_tables(page: str) -> str:
    """`page`, with each table between its two marks made anew."""
    return _MARKED.sub(lambda found: f"{found[1]}\n{_table(found[2])}\n\n{found[3]}", page)


def _files(pattern: str) -> list[Path]:
    return sorted(OURS.glob(pattern))


def _table(name: str) -> str:
    others = {"edges": _edges, "hubs": _hubs}
    return others[name]() if name in others else _win_rates(*_COMPARISONS[name])


def _win_rates(pattern: str, methods: Sequence[str]) -> str:
    """A row for each method, and two columns for each map."""
    finals, wholes = (
        plot(_files(pattern), methods=methods, smooth=tests).rows
        for tests in (LAST_TESTS, _ALL_TESTS)
    )
    cells: dict[str, dict[str, str]] = {}
    for final, whole in zip(finals, wholes, strict=True):
        row = cells.setdefault(final.method, {"Method": final.method})
        row[f"{final.map}: final"] = _percent(final.median, final.median_low, final.median_high)
        row[f"{final.map}: whole run"] = _percent(whole.mean, whole.mean_low, whole.mean_high)
    return _markdown(list(cells.values()))


def _edges() -> str:
    """Each statistic of TWG-Q's last weights, as its median over the seeds."""
    cells: dict[tuple[str, str], dict[str, str]] = {}
    for pattern in dict.fromkeys(pattern for pattern, _ in _COMPARISONS.values()):
        preset = pattern.partition("_")[0]
        for metric, title in EDGE_METRICS.items():
            rows = plot(_files(pattern), methods="TWG-Q", metric=metric).rows
            for row in rows:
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
