"""Turning observations into actions, on NumPy arrays or on tensors alike."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from twgq_fast.envs.base import EnvSpec
from twgq_fast.models.agent import Agent
from twgq_fast.training.arrays import Array, Buffer, as_tensor, library

GREEDY = np.array(np.finfo(np.float32).min)  # a floor that leaves the choice to the Q-values
_HUGE = np.float32(1e38)  # lifts every random number but zero above any Q-value


def random_floor(explores: NDArray, n_actions: int, rng: np.random.Generator) -> NDArray:
    """A floor [B, N, A] under which each agent that `explores` [B, N] ranks actions at random."""
    floor = np.empty((*explores.shape, n_actions), np.float32)
    floor.fill(GREEDY)
    if count := np.count_nonzero(explores):
        floor[explores] = rng.random((count, n_actions), np.float32) * _HUGE
    return floor


def best_available(q: Array, avail_actions: Array, floor: Array = GREEDY) -> Any:
    """The available action [...] of the highest `q` [..., A], each raised to at least `floor`.

    The floor is finite, so the action is available even if no value is.
    """
    xp = library(q)
    return xp.where(avail_actions, xp.fmax(q, floor), -np.inf).argmax(-1)


class Policy:
    """An agent with its memory and last actions in each of several environment slots.

    Given tensors, it never waits for their device.
    """

    def __init__(self, agent: Agent, spec: EnvSpec, slots: int, *, explores: bool = False) -> None:
        self._agent, self._memory = agent, agent.new_memory(slots, explores=explores)
        device = self._memory.hidden.device
        self._last_actions = Buffer(
            torch.zeros(slots, spec.n_agents, spec.n_actions, device=device)
        )
        self._one_hot = Buffer(torch.eye(spec.n_actions, device=device))
        self._ids = Buffer(torch.eye(spec.n_agents, device=device).repeat(slots, 1, 1))

    def values(self, slots: Array, obs: Array) -> Any:
        """Advance the memory of `slots` [B] by `obs` [B, N, O], and return Q-values [B, N, A]."""
        parts = obs, self._last_actions.like(obs)[slots], self._ids.like(obs)[: len(slots)]
        inputs = as_tensor(library(obs).concatenate(parts, -1))
        q = self._agent.step(inputs, as_tensor(slots), self._memory)
        return q.numpy() if isinstance(obs, np.ndarray) else q

    def choose(self, slots: Array, q: Array, avail_actions: Array, floor: Array = GREEDY) -> Any:
        """Take and remember the best available actions [B, N]."""
        actions = best_available(q, avail_actions, floor)
        self._last_actions.like(q)[slots] = self._one_hot.like(q)[actions]
        return actions

    def reset(self, slots: Array) -> None:
        slots = as_tensor(slots)
        self._last_actions.tensor.index_fill_(0, slots, 0)
        self._memory.reset(slots)

    def memory(self) -> dict[str, Tensor]:
        """All that the slots carry from step to step. Writing to the tensors changes it."""
        return self._memory.tensors() | {"last_actions": self._last_actions.tensor}
