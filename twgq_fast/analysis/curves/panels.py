"""Sorting runs into a panel for each map, and a series for each method and environment."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from twgq_fast.analysis.curves import settings
from twgq_fast.analysis.curves.labels import group
from twgq_fast.analysis.curves.run import RETURN, SECONDS, WINS, Run, env_title
from twgq_fast.analysis.curves.search import list_sources
from twgq_fast.analysis.curves.statistics import Curve, smoothed


@dataclass(frozen=True)
class View:
    axis: str  # the column along x
    metric: str | None  # None for each map's own
    smooth: int
    until: float


@dataclass(frozen=True)
class Series:
    method: str
    env: str
    runs: list[Run]
    curves: list[Curve]  # one for each run; they overlap


@dataclass(frozen=True)
class Panel:
    map: str
    metric: str
    series: list[Series]


def is_share(metric: str) -> bool:
    return metric.endswith("_win_rate")


def natural_order(name: str) -> list[str | int]:
    """Puts 3m before 27m_vs_30m."""
    parts = re.split(r"([0-9]{1,9})", name.lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def arrange(
    methods: Mapping[Run, str], maps: list[str], view: View, notes: list[str]
) -> list[Panel]:
    left_out: dict[str, list[Run]] = defaultdict(list)
    by_map = group(methods, lambda run: run.map)
    panels = []
    for name in filter(by_map.__contains__, maps):
        metric = view.metric or (WINS if any(map(_has_wins, by_map[name])) else RETURN)
        series = []
        for (method, env), runs in group(by_map[name], lambda r: (methods[r], r.env)).items():
            if curves := _usable_curves(runs, metric, view, left_out):
                series.append(Series(method, env, list(curves), list(curves.values())))
                notes += _remarks(series[-1], name, view)
        if series:
            panels.append(Panel(name, metric, series))
    notes += (f"left out, {why}: {list_sources(runs)}" for why, runs in left_out.items())
    return panels


def _has_wins(run: Run) -> bool:
    """A user's own environment logs a rate of 0 if it has no wins to report."""
    return WINS in run.columns and (run.env != "factory" or bool(np.any(run.columns[WINS] > 0)))


def _usable_curves(
    runs: list[Run], metric: str, view: View, left_out: dict[str, list[Run]]
) -> dict[Run, Curve]:
    curves = {}
    for run in runs:
        x, y = run.curve(view.axis, metric)
        if metric not in run.columns:
            left_out[f"with no {metric}" + ("" if run.is_finished else " yet")].append(run)
        elif not len(x):
            left_out["with no wall-clock times, which PyMARL and PyMARL2 do not log"].append(run)
        elif np.any(np.diff(x) < 0):
            left_out["as their clocks run backwards"].append(run)
        elif x[0] > view.until:
            left_out["as their first tests come after --until"].append(run)
        else:
            curves[run] = x, smoothed(y, view.smooth)
    if any(len(x) > 1 for x, _ in curves.values()):
        # A run that has only just begun would hold the others' figures at the start.
        for run in [run for run, (x, _) in curves.items() if len(x) == 1]:
            left_out["with only one test"].append(run)
            del curves[run]
    start = max((x[0] for x, _ in curves.values()), default=0.0)
    for run in [run for run, (x, _) in curves.items() if x[-1] < start]:
        left_out["as they end before another seed's first test"].append(run)
        del curves[run]
    return curves


def _remarks(series: Series, map_name: str, view: View) -> list[str]:
    name = f"{series.method} on {map_name} ({env_title(series.env)})"
    telling = (*settings.BY_MACHINE, *(settings.ABOUT_SPEED if view.axis == SECONDS else ()))
    different = settings.differing([settings.complete(run) for run in series.runs])
    remarks = [
        f"{name} pools runs whose {key} differs; --split {key} keeps them apart"
        for key in telling
        if key in different
    ]
    seeds = [run.seed for run in series.runs if run.seed]
    if len(set(seeds)) < len(seeds):
        remarks.append(f"{name} has several runs of one seed, and counts each")
    return remarks
