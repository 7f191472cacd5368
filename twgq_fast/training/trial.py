"""Greedy play with frozen weights."""

import threading
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from twgq_fast.envs.base import BatchedEnv, Step
from twgq_fast.models.agent import Agent
from twgq_fast.training.policy import Policy

MAX_TEST_ENVS = 256  # simulated at once


@dataclass(frozen=True, kw_only=True, slots=True)
class Score:
    """Means over whole greedy episodes."""

    episodes: int
    win_rate: float
    mean_return: float
    mean_length: float

    def as_metrics(self) -> dict[str, float]:
        return {
            "test_win_rate": self.win_rate,
            "test_return": self.mean_return,
            "test_length": self.mean_length,
        }


class Trial:
    """Exactly `episodes` greedy episodes, which may share `env` with others.

    Each slot plays a fixed share from its next episode on, so short ones are not favoured. An
    episode that a fault cuts off is played again.

    Attributes:
        playing: [slots] bool, whose episode under way is one of these.
        score: None until all have ended.
    """

    def __init__(self, agent: Agent, env: BatchedEnv, episodes: int) -> None:
        slots = env.num_envs
        self._env, self._episodes = env, episodes
        self._policy = Policy(agent, env.spec, slots)
        self._remaining = (episodes + np.arange(slots)) // slots
        self._running = np.zeros((slots, 3))  # wins, reward and steps of the episodes under way
        self._totals = np.zeros((slots, 3))
        self.playing = np.zeros(slots, np.bool_)
        self.score: Score | None = None

    def act(self, view: Step, actions: NDArray) -> None:
        """Fill in the rows of `actions` [E, N] that are this trial's."""
        slots = view.slots.numpy()
        if len(rows := np.flatnonzero(self.playing[slots])):
            slots, policy = slots[rows], self._policy
            q = policy.values(slots, view.obs.numpy()[rows])
            actions[rows] = policy.choose(slots, q, view.avail_actions.numpy()[rows])

    def observe(self, view: Step) -> None:
        slots, ended = view.slots.numpy(), view.terminated.numpy() | view.truncated.numpy()
        self._running[slots] += np.stack(
            [view.won.numpy() & ended, view.reward.numpy(), np.ones(len(slots))], 1
        )
        if not len(starting := slots[ended | view.restarted.numpy()]):
            return
        counted = slots[ended & self.playing[slots]]
        self._totals[counted] += self._running[counted]
        self._remaining[counted] -= 1
        self._running[starting] = 0
        self.playing[starting] = self._remaining[starting] > 0
        self._policy.reset(starting)
        if not self._remaining.any():
            wins, reward, steps = (self._totals.sum(0) / self._episodes).tolist()
            self.score = Score(
                episodes=self._episodes, win_rate=wins, mean_return=reward, mean_length=steps
            )

    def play_out(self, view: Step | None, stop: threading.Event | None = None) -> Score | None:
        """Play on from an observed `view`, or from a reset, with the environments to itself."""
        if view is None:
            self.observe(view := self._env.reset())
        while self.score is None and not (stop and stop.is_set()):
            actions = view.avail_actions.numpy().argmax(-1)  # spare slots take any legal action
            self.act(view, actions)
            self.observe(view := self._env.step(torch.from_numpy(actions)))
        return self.score


def play(agent: Agent, env: BatchedEnv, episodes: int) -> Score:
    """Reset `env` and play a whole trial."""
    score = Trial(agent, env, episodes).play_out(None)
    assert score is not None
    return score
