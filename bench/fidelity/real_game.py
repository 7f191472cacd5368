"""What others measured in StarCraft II. docs/fidelity.md credits them."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

SHARED = Path(__file__).resolve().parents[3] / "shared"
RECORDINGS = SHARED / "real-game"
ENCODINGS = SHARED / "smac-encodings.json.gz"


class Score(NamedTuple):
    win_rate: float
    episode_return: float | None = None
    length: float | None = None


class Mean(NamedTuple):
    value: float
    error: float  # its standard error

    def admits(self, figure: float) -> bool:
        """Whether `figure` is within 10% or two standard errors."""
        return abs(figure - self.value) <= max(0.1 * self.value, 2 * self.error)


class RandomPlay(NamedTuple):
    episodes: int
    episode_return: Mean
    length: Mean


POLICIES = {
    "3m": Score(0.98),
    "8m": Score(0.96, 19.66, 26.5),
    "5m_vs_6m": Score(0.74, 17.52, 28.2),
    "2s3z": Score(0.97, 19.84, 44.1),
    "3s_vs_3z": Score(0.98),
    "1c3s5z": Score(0.89),
    "MMM2": Score(0.76, 18.29, 66.1),
    "MMM2.weak": Score(0.19, 13.51, 120.0),
    "corridor.weak": Score(0.0, 11.06, 35.0),
}

RANDOM_PLAY = {
    "3m": RandomPlay(37, Mean(1.59, 0.10), Mean(26.0, 1.1)),
    "8m": RandomPlay(99, Mean(1.91, 0.05), Mean(34.9, 1.7)),
    "5m_vs_6m": RandomPlay(49, Mean(1.33, 0.05), Mean(28.9, 1.3)),
    "8m_vs_9m": RandomPlay(26, Mean(1.61, 0.06), Mean(30.3, 0.9)),
    "MMM2": RandomPlay(28, Mean(1.69, 0.07), Mean(38.1, 0.7)),
    "2s3z": RandomPlay(65, Mean(3.78, 0.10), Mean(51.6, 1.0)),
    "3s5z": RandomPlay(49, Mean(4.61, 0.11), Mean(51.6, 1.1)),
    "3s5z_vs_3s6z": RandomPlay(11, Mean(3.63, 0.20), Mean(46.7, 1.2)),
    "1c3s5z": RandomPlay(14, Mean(6.62, 0.27), Mean(50.7, 0.9)),
    "3s_vs_5z": RandomPlay(17, Mean(3.31, 0.12), Mean(54.2, 13.1)),
    "6h_vs_8z": RandomPlay(12, Mean(5.09, 0.22), Mean(23.2, 0.4)),
    "2s_vs_1sc": RandomPlay(25, Mean(1.35, 0.23), Mean(122.2, 11.5)),
    "corridor": RandomPlay(8, Mean(3.04, 0.19), Mean(34.8, 0.6)),
    "2c_vs_64zg": RandomPlay(8, Mean(10.72, 0.79), Mean(35.5, 2.1)),
    "27m_vs_30m": RandomPlay(3, Mean(1.99, 0.17), Mean(35.0, 3.1)),
    "bane_vs_bane": RandomPlay(3, Mean(20.04, 0.02), Mean(16.7, 1.5)),
}

# QMIX's test win rate in percent after these steps: the lowest and highest of the sources' medians.
CURVE_STEPS = (250_000, 500_000, 1_000_000)
QMIX_CURVES = {
    "8m": ((79, 87), (87, 95), (92, 98)),
    "2s3z": ((58, 75), (89, 94), (95, 98)),
    "5m_vs_6m": ((2, 4), (23, 29), (52, 56)),
}


@cache
def recorded_3m() -> dict[str, np.ndarray]:
    with np.load(RECORDINGS / "3m-episodes.npz") as file:
        return dict(file)


def policy_weights(name: str) -> dict[str, np.ndarray]:
    with np.load(RECORDINGS / "policies" / f"{name}.npz") as file:
        return dict(file)
