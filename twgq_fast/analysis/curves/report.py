"""From paths to a figure and a table."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from twgq_fast.analysis.curves import curves_file, outputs, table
from twgq_fast.analysis.curves.labels import name_methods
from twgq_fast.analysis.curves.panels import Panel, View, arrange, natural_order
from twgq_fast.analysis.curves.run import RETURN, SECONDS, STEPS, WINS, Run, env_title, one_line
from twgq_fast.analysis.curves.search import read_runs
from twgq_fast.analysis.curves.settings import Pooling
from twgq_fast.errors import UserError, find_name, unknown_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]
Names = str | Iterable[str]
_AXES = {"steps": STEPS, "time": SECONDS}


@dataclass(frozen=True)
class Report:
    rows: list[table.Row]
    markdown: str
    notes: list[str]  # what was left out or assumed
    panels: list[Panel] = field(repr=False)
    methods: list[str] = field(repr=False)
    view: View = field(repr=False)

    def figure(self) -> "Figure":
        """A new Matplotlib figure, to show or to change."""
        from twgq_fast.analysis.curves.figure import draw

        return draw(self.panels, self.methods, self.view)


def plot(
    paths: Paths,
    *,
    out: Paths = (),
    table: Paths = (),
    curves: Paths = (),
    x: str = "steps",
    metric: str | None = None,
    smooth: int = 1,
    until: float | None = None,
    maps: Names = (),
    methods: Names = (),
    envs: Names = (),
    pool: Names = (),
    split: Names = (),
    simulated: Paths = (),
) -> Report:
    """Compare the runs under `paths`, as `twgq plot` does, and write only the files named."""
    inputs, on_simulator = _paths(paths), _paths(simulated)
    files = {"--out": _paths(out), "--table": _paths(table), "--curves": _paths(curves)}
    view = _view(x, metric, smooth, until)
    if not inputs and not on_simulator:
        raise UserError("no runs were given; name a folder, as in `twgq plot runs`")
    outputs.check(files, [*inputs, *on_simulator])

    notes: list[str] = []
    runs = read_runs(inputs, on_simulator, dict.fromkeys((WINS, RETURN, metric or WINS)), notes)
    runs.sort(key=lambda run: natural_order(run.map))
    runs = _select(runs, "env", envs, lambda run: (run.env, env_title(run.env)))
    runs = _select(runs, "map", maps, lambda run: (run.map,))
    named = name_methods(runs, Pooling.of(runs, _names(pool), _names(split)))
    chosen = _select(list(named), "method", methods, lambda run: (named[run], run.algo, run.label))
    named = {run: named[run] for run in chosen}
    panels = arrange(named, list(dict.fromkeys(run.map for run in runs)), view, notes)
    if not panels:
        raise UserError("\n".join(("there is nothing to plot", *map(one_line, notes))))

    report = _report(panels, list(dict.fromkeys(named.values())), view, notes)
    outputs.write(_contents(files, report, [run for run in chosen if len(run.columns[STEPS])]))
    return report


def _paths(given: Paths) -> list[Path]:
    return [Path(path) for path in ([given] if isinstance(given, str | PathLike) else given)]


def _names(given: Names) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _view(x: str, metric: str | None, smooth: int, until: float | None) -> View:
    if smooth < 1:
        raise UserError(f"--smooth is {smooth}; it counts tests, so the least is 1")
    if until is not None and not until > 0:
        raise UserError(f"--until is {until:g}; expected steps or seconds above 0")
    return View(_AXES[find_name("--x", x, _AXES)], metric, smooth, until or math.inf)


def _select(
    runs: list[Run], kind: str, wanted: Names, names: Callable[[Run], Iterable[str]]
) -> list[Run]:
    """The runs that have one of the `wanted` names or patterns, in that order."""
    selected: list[Run] = []
    for given in _names(wanted) if runs else ():
        pattern = given.lower()
        found = [
            run
            for run in runs
            if any(n.lower() == pattern or fnmatchcase(n.lower(), pattern) for n in names(run))
        ]
        if not found:
            present = (name for run in runs for name in names(run) if name)
            raise UserError(f"among these runs: {unknown_name(kind, given, present)}")
        selected += found
    return list(dict.fromkeys(selected)) or runs


def _report(panels: list[Panel], methods: list[str], view: View, notes: list[str]) -> Report:
    rows = [table.summarize(panel, series, view) for panel in panels for series in panel.series]
    cut_short = [row for row in rows if row.at < 0.9 * min(row.longest, view.until)]
    if cut_short:
        notes.append(
            f"the table stops at the shortest seed's end for {cut_short[0].method} on "
            f"{cut_short[0].map}{f' and {len(cut_short) - 1} more' if cut_short[1:] else ''}; "
            "--until N takes the seeds that reach N"
        )
    markdown = table.as_markdown(rows, view)
    return Report(rows, markdown, list(map(one_line, notes)), panels, methods, view)


def _contents(
    files: Mapping[str, Sequence[Path]], report: Report, runs: Sequence[Run]
) -> dict[Path, bytes]:
    contents = {path: curves_file.dump(runs) for path in files["--curves"]}
    for path in files["--table"]:
        is_csv = outputs.kind_of(path) == "csv"
        contents[path] = table.as_csv(report.rows) if is_csv else report.markdown.encode()
    if files["--out"]:
        from twgq_fast.analysis.curves import figure  # Matplotlib is slow to import

        for path in files["--out"]:
            kind = outputs.kind_of(path)
            contents[path] = figure.render(report.panels, report.methods, report.view, kind)
        if figure.lacks_glyphs("".join(row.map + row.method for row in report.rows)):
            report.notes.append("the font lacks some letters of the names; SVG keeps them as text")
    return contents
