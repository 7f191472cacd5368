"""The table: each method's latest figure over its seeds, with bootstrap intervals."""

import re
from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields

import numpy as np

from twgq_fast.analysis.curves.csv_text import to_csv
from twgq_fast.analysis.curves.panels import Panel, Series, View, is_share
from twgq_fast.analysis.curves.run import SECONDS, env_title
from twgq_fast.analysis.curves.statistics import bootstrap, reaching, values_at

# What Markdown, HTML or GitHub's links and formulas would act on. An underscore inside a word is
# inert. Entities serve in every dialect, which backslashes do not.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$@{}]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.", re.I)


@dataclass(frozen=True, kw_only=True)
class Row:
    map: str
    environment: str
    method: str
    metric: str
    axis: str  # env_steps or wall_seconds
    at: float  # where on it the figures are taken
    seeds: int  # that they are taken over
    runs: int  # including those that end before `at`
    unfinished: int
    longest: float  # where the longest run ends
    median: float
    median_low: float | None
    median_high: float | None
    lower_quartile: float
    upper_quartile: float
    mean: float
    mean_low: float | None
    mean_high: float | None


def summarize(panel: Panel, series: Series, view: View) -> Row:
    """At `until` over the seeds that reach it, or else as far as all of them go."""
    ends = [float(x[-1]) for x, _ in series.curves]
    at = view.until if max(ends) >= view.until else min(ends)
    values = values_at(reaching(series.curves, at), at)
    lower, median, upper = np.percentile(values, (25, 50, 75)).tolist()
    median_low, median_high = bootstrap(values, np.median)
    mean_low, mean_high = bootstrap(values, np.mean)
    return Row(
        map=panel.map,
        environment=env_title(series.env),
        method=series.method,
        metric=panel.metric,
        axis=view.axis,
        at=at,
        seeds=len(values),
        runs=len(ends),
        unfinished=sum(not run.is_finished for run in series.runs),
        longest=max(ends),
        median=median,
        median_low=median_low,
        median_high=median_high,
        lower_quartile=lower,
        upper_quartile=upper,
        mean=float(values.mean()),
        mean_low=mean_low,
        mean_high=mean_high,
    )


def as_csv(rows: Sequence[Row]) -> bytes:
    return to_csv([[field.name for field in fields(Row)], *map(astuple, rows)])


def as_markdown(rows: Sequence[Row], view: View) -> str:
    metrics = list(dict.fromkeys(row.metric for row in rows))
    is_timed = view.axis == SECONDS
    names = {
        "Map": [_escape(row.map) for row in rows],
        "Environment": [_escape(row.environment) for row in rows],
        "Method": [_escape(row.method) for row in rows],
    }
    if len(metrics) > 1:
        names["Metric"] = [_escape(row.metric) for row in rows]
    figures = {
        "Seconds" if is_timed else "Step": [f"{row.at:,.{int(is_timed)}f}" for row in rows],
        "Seeds": [_seeds(row) for row in rows],
        "Median": [_figure(row, row.median) for row in rows],
        "95% interval": [_interval(row, row.median_low, row.median_high) for row in rows],
        "Mean": [_figure(row, row.mean) for row in rows],
        "Its 95% interval": [_interval(row, row.mean_low, row.mean_high) for row in rows],
    }
    columns = []
    for title, cells in (names | figures).items():
        width, align = max(map(len, (title, *cells))), "<" if title in names else ">"
        head, *body = (f"{cell:{align}{width}}" for cell in (title, *cells))
        columns.append([head, "-" * (width - 1) + ("-" if title in names else ":"), *body])
    lines = [f"| {' | '.join(cells)} |" for cells in zip(*columns, strict=True)]
    smoothing = f", as the mean of each run's last {view.smooth} tests" if view.smooth > 1 else ""
    caption = f"{_escape(' and '.join(metrics))}{smoothing}. Intervals are bootstrapped over seeds."
    return "\n".join((*lines, "", f"Figures are {caption}", ""))


def _escape(name: str) -> str:
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", name)


def _seeds(row: Row) -> str:
    count = f"{row.seeds} of {row.runs}" if row.seeds < row.runs else str(row.seeds)
    return f"{count} ({row.unfinished} unfinished)" if row.unfinished else count


def _figure(row: Row, value: float) -> str:
    if is_share(row.metric):
        return f"{value:.1%}"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _interval(row: Row, low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return "none"
    return f"{_figure(row, low)} to {_figure(row, high)}"
