"""The running totals of a run, and the figures logged at each test."""

import time
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from twgq_fast.errors import TrainingError
from twgq_fast.training.episode import Episode
from twgq_fast.training.learner import STATISTICS

STRONG_EDGE = 0.3  # the paper draws the edges above this weight


@dataclass(slots=True)
class Counters:
    """Totals since the start of a run."""

    env_steps: int = 0
    episodes: int = 0
    updates: int = 0
    replayed_steps: int = 0
    env_restarts: int = 0
    broken_episodes: int = 0


class Window:
    """What happened since the previous test."""

    def __init__(self) -> None:
        self._start = time.perf_counter()
        self._sums: defaultdict[str, float] = defaultdict(float)
        self._max_lag = 0
        self._statistics = torch.zeros(len(STATISTICS))

    def add_episode(self, episode: Episode) -> None:
        sums = self._sums
        sums["episodes"] += 1
        sums["steps"] += episode.steps
        sums["wins"] += episode.won
        sums["reward"] += episode.total_reward
        sums["lag"] += episode.mean_lag * episode.steps
        self._max_lag = max(self._max_lag, episode.max_lag)

    def add_update(self, statistics: Tensor, steps: int) -> None:
        self._statistics = self._statistics.to(statistics.device) + statistics
        self._sums["updates"] += 1
        self._sums["replayed_steps"] += steps

    def check_finite(self) -> None:
        if not self._statistics.isfinite().all():
            raise TrainingError(
                "the loss or its gradient is no longer finite. The checkpoints are from before; "
                "resume with a lower learning_rate"
            )

    def metrics(self) -> dict[str, float]:
        """Means and rates."""
        sums = self._sums
        row: dict[str, float] = {}
        if updates := sums["updates"]:
            row.update(zip(STATISTICS, (self._statistics / updates).tolist(), strict=True))
        seconds = time.perf_counter() - self._start
        if episodes := sums["episodes"]:
            row.update(
                train_win_rate=sums["wins"] / episodes,
                train_return=sums["reward"] / episodes,
                train_length=sums["steps"] / episodes,
                policy_lag=sums["lag"] / sums["steps"],
                policy_lag_max=self._max_lag,
                env_steps_per_second=sums["steps"] / seconds,
                updates_per_second=updates / seconds,
                replayed_steps_per_second=sums["replayed_steps"] / seconds,
            )
        return row

    def state_dict(self) -> dict[str, Any]:
        return {
            "seconds": time.perf_counter() - self._start,
            "sums": dict(self._sums),
            "max_lag": self._max_lag,
            "statistics": self._statistics,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._start = time.perf_counter() - state["seconds"]
        self._sums.update(state["sums"])
        self._max_lag = state["max_lag"]
        self._statistics.copy_(state["statistics"])


def edge_metrics(edges: Tensor) -> dict[str, float]:
    """Statistics of the weights `edges` [S, N, N] between different agents."""
    if edges.shape[-1] < 2:
        return {}
    weights = edges[:, ~torch.eye(edges.shape[-1], dtype=torch.bool, device=edges.device)]
    return {
        "edge_weight_mean": weights.mean().item(),
        "edge_weight_std": weights.std().item(),
        "edge_weight_strong": (weights > STRONG_EDGE).float().mean().item(),
    }
