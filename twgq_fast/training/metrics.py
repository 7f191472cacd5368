"""The running totals of a run, and the figures logged at each test."""

import math
import time
from dataclasses import dataclass
from statistics import fmean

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


class Window:
    """What happened since the previous test."""

    def __init__(self) -> None:
        self._start = time.perf_counter()
        self._episodes: list[tuple[int, bool, float, float, int]] = []
        self._statistics: Tensor | None = None
        self._updates = self._replayed_steps = 0

    def add_episode(self, e: Episode) -> None:
        self._episodes.append((e.steps, e.won, e.total_reward, e.mean_lag, e.max_lag))

    def add_update(self, statistics: Tensor, steps: int) -> None:
        self._statistics = statistics if self._statistics is None else self._statistics + statistics
        self._updates += 1
        self._replayed_steps += steps

    def metrics(self) -> dict[str, float]:
        """Means and rates. Raises TrainingError if an update was not finite."""
        row: dict[str, float] = {}
        if self._statistics is not None:
            row.update(zip(STATISTICS, (self._statistics / self._updates).tolist(), strict=True))
            if not all(map(math.isfinite, row.values())):
                raise TrainingError(
                    "the loss or its gradient is no longer finite; try a lower learning_rate. "
                    "The checkpoints hold the weights of earlier tests"
                )
        seconds = time.perf_counter() - self._start
        if self._episodes:
            steps, won, returns, mean_lags, max_lags = zip(*self._episodes, strict=True)
            row.update(
                train_win_rate=fmean(won),
                train_return=fmean(returns),
                train_length=fmean(steps),
                policy_lag=fmean(mean_lags, steps),
                policy_lag_max=max(max_lags),
                env_steps_per_second=sum(steps) / seconds,
                updates_per_second=self._updates / seconds,
                replayed_steps_per_second=self._replayed_steps / seconds,
            )
        return row


def edge_metrics(logits: Tensor | None) -> dict[str, float]:
    """Statistics of the weights between different agents, from their `logits` [S, N, N]."""
    if logits is None or logits.shape[-1] < 2:
        return {}
    others = ~torch.eye(logits.shape[-1], dtype=torch.bool, device=logits.device)
    weights = logits[:, others].float().sigmoid()
    return {
        "edge_weight_mean": weights.mean().item(),
        "edge_weight_std": weights.std().item(),
        "edge_weight_strong": (weights > STRONG_EDGE).float().mean().item(),
    }
