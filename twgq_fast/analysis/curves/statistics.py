"""Summaries over seeds. A curve is a straight line between its tests, and nothing beyond them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from twgq_fast.analysis.curves.run import Array

Curve = tuple[Array, Array]
RESAMPLES = 10_000
_NEGLIGIBLE = 0.01  # of the axis: finished runs end within an episode of each other


@dataclass(frozen=True)
class Stretch:
    """The quartiles over a part of the axis that the same seeds cover throughout."""

    seeds: int
    x: Array
    low: Array
    median: Array
    high: Array


def smoothed(values: Array, window: int) -> Array:
    """The mean of each value and the `window` − 1 before it, or as many as there are."""
    window = min(window, len(values))
    sums = np.convolve(values, np.ones(window))[: len(values)]
    return sums / np.minimum(np.arange(1, len(values) + 1), window)


def values_at(curves: Sequence[Curve], x: float | Array) -> Array:
    return np.array([np.interp(x, *curve) for curve in curves])


def reaching(curves: Sequence[Curve], x: float) -> list[Curve]:
    return [curve for curve in curves if curve[0][-1] >= x]


def stretches(curves: Sequence[Curve], until: float) -> list[Stretch]:
    """The part that all of `curves` cover, then one for each smaller set of them."""
    start = max(x[0] for x, _ in curves)
    ends = sorted({min(x[-1], until) for x, _ in curves})
    found: list[Stretch] = []
    for left, right in pairwise([start, *ends]):
        if found and right - left < _NEGLIGIBLE * ends[-1]:
            continue
        present = reaching(curves, right)
        tests = max((x[(left < x) & (x < right)] for x, _ in present), key=len)
        x = np.unique([left, *tests, right])
        low, median, high = np.percentile(values_at(present, x), (25, 50, 75), axis=0)
        found.append(Stretch(len(present), x, low, median, high))
    return found


def bootstrap(
    values: Array, statistic: Callable[..., Array]
) -> tuple[float, float] | tuple[None, None]:
    """The 95% percentile interval of `statistic`, which one value cannot give."""
    if len(values) < 2:
        return None, None
    # Sorted and seeded afresh, so that neither the paths' order nor other rows change it.
    samples = np.random.default_rng(0).choice(np.sort(values), (RESAMPLES, len(values)))
    low, high = np.percentile(statistic(samples, axis=1), (2.5, 97.5))
    return float(low), float(high)
