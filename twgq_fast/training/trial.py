"""Greedy play with frozen weights."""

import threading
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from twgq_fast.envs.base import Step
from twgq_fast.training.player import Player

MAX_TEST_ENVS = 256  # simulated at once
CONFIRMING_EPISODES = 256  # of the test that has to agree before a run stops at its win rate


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
    """Exactly `episodes` greedy episodes of `player`, who may share its environments with others.

    Each slot plays a fixed share from its next episode on, so short ones are not favoured. An
    episode that a fault cuts off is played again.

    Attributes:
        playing: [slots] bool, whose episode under way is one of these.
        score: None until all have ended.
    """

    def __init__(self, player: Player, episodes: int) -> None:
        slots = player.env.num_envs
        self._player, self._episodes = player, episodes
        self._remaining = (episodes + np.arange(slots)) // slots
        self._running = np.zeros((slots, 3))  # wins, reward and steps of the episodes under way
        self._totals = np.zeros((slots, 3))
        self.playing = np.zeros(slots, np.bool_)
        self.score: Score | None = None

    def act(self, view: Step, actions: NDArray | None = None) -> NDArray:
        """`actions` [E, N], or any legal ones, with this trial's in its own rows."""
        playing = self.playing[view.slots.numpy()]
        rows = None if playing.all() else np.flatnonzero(playing)
        return self._player.act(view, rows, actions=actions)

    def observe(self, view: Step) -> None:
        slots, ended = view.slots.numpy(), view.terminated.numpy() | view.truncated.numpy()
        self._running[slots, 1] += view.reward.numpy()
        self._running[slots, 2] += 1
        if not len(starting := slots[ended | view.restarted.numpy()]):
            return
        self._running[slots, 0] = view.won.numpy()
        counted = slots[ended & self.playing[slots]]
        self._totals[counted] += self._running[counted]
        self._remaining[counted] -= 1
        self.begin(starting)
        if not self._remaining.any():
            wins, reward, steps = (self._totals.sum(0) / self._episodes).tolist()
            self.score = Score(
                episodes=self._episodes, win_rate=wins, mean_return=reward, mean_length=steps
            )

    def begin(self, slots: NDArray) -> None:
        """Take over those of `slots`, whose episodes begin, that have any left to play."""
        self._running[slots] = 0
        self.playing[slots] = self._remaining[slots] > 0
        self._player.forget(slots)

    def play_out(self, view: Step | None, stop: threading.Event | None = None) -> Score | None:
        """Play on from an observed `view`, or from a reset, with the environments to itself."""
        if view is None:
            self.observe(view := self._player.reset())
        while self.score is None and not (stop and stop.is_set()):
            self.observe(view := self._player.step(self.act(view)))
        return self.score


def play(player: Player, episodes: int, seed: int | None = None) -> Score:
    """A whole trial, from a reset or in Repeatable battles that follow from `seed` alone."""
    trial, view = Trial(player, episodes), None
    if seed is not None:
        count, agents = player.env.num_envs, player.env.spec.n_agents
        openings = np.random.default_rng(seed).integers(2**64, size=count, dtype=np.uint64)
        no_actions, no_steps = np.zeros((count, 1, agents), np.int64), np.zeros(count, np.int64)
        view = player.repeat(openings, no_actions, no_steps)
        assert view is not None
        trial.begin(np.arange(count))
    score = trial.play_out(view)
    assert score is not None
    return score
