"""Turning observations into actions, for the actor and for evaluation."""

import numpy as np
import torch
from numpy.typing import NDArray

from twgq_fast.envs.base import EnvSpec
from twgq_fast.models.agent import Agent, input_parts, input_width


def best_available(scores: NDArray, avail_actions: NDArray) -> NDArray:
    """The available action [...] of the highest score [..., A], even if no score is finite."""
    lowest = np.finfo(scores.dtype).min
    return np.where(avail_actions, np.fmax(scores, lowest), -np.inf).argmax(-1)


class Policy:
    """An agent with its memory and last actions in each of several environment slots."""

    def __init__(self, agent: Agent, spec: EnvSpec, slots: int) -> None:
        self._agent, self._spec = agent, spec
        self._memory = agent.new_memory(slots)
        self._last_actions = np.zeros((slots, spec.n_agents, spec.n_actions), np.float32)
        self._one_hot = np.eye(spec.n_actions, dtype=np.float32)
        self._ids = np.eye(spec.n_agents, dtype=np.float32)

    @torch.inference_mode()
    def values(self, slots: NDArray, obs: NDArray) -> NDArray:
        """Advance the memory of `slots` [B] by `obs` [B, N, O], and return Q-values [B, N, A]."""
        inputs = np.empty((*obs.shape[:2], input_width(self._spec)), np.float32)
        seen, last_actions, ids = input_parts(inputs, self._spec.n_actions)
        seen[:], last_actions[:], ids[:] = obs, self._last_actions[slots], self._ids
        q = self._agent.step(self._on_device(inputs), self._on_device(slots), self._memory)
        return q.cpu().numpy()

    def choose(self, slots: NDArray, scores: NDArray, avail_actions: NDArray) -> NDArray:
        """Take and remember the best available actions [B, N]."""
        actions = best_available(scores, avail_actions)
        self._last_actions[slots] = self._one_hot[actions]
        return actions

    def reset(self, slots: NDArray) -> None:
        self._last_actions[slots] = 0
        self._memory.reset(self._on_device(slots))

    def memory(self) -> dict[str, torch.Tensor]:
        """All that the slots carry from step to step. Writing to the tensors changes it."""
        tensors = {
            "hidden": self._memory.hidden,
            "last_actions": torch.from_numpy(self._last_actions),
        }
        if (cache := self._memory.cache) is not None:
            tensors |= {"ring": cache.ring, "count": cache.count}
        return tensors

    def _on_device(self, array: NDArray) -> torch.Tensor:
        return torch.from_numpy(array).to(self._memory.hidden.device)
