"""The steps of the episodes under way, kept until each ends."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from twgq_fast.envs.base import EnvSpec
from twgq_fast.training.episode import Episode, step_layout


class Recorder:
    """One row per step for each slot. Episodes hold observations and states as `storage`."""

    def __init__(self, spec: EnvSpec, slots: int, storage: torch.dtype) -> None:
        self._stored = step_layout(spec, storage)
        self.steps = np.zeros(slots, np.int64)
        rows = (slots, spec.episode_limit + 1)
        self._fields = {"lag": np.zeros(rows, np.int64)}
        for name, (shape, dtype) in step_layout(spec, torch.float32).items():
            # NumPy's zeros take no memory until they are written.
            self._fields[name] = np.zeros(
                (*rows, *shape), torch.empty(0, dtype=dtype).numpy().dtype
            )

    @property
    def actions(self) -> NDArray:
        """[slots, limit + 1, N], of which each slot's first `steps` have been taken."""
        return self._fields["actions"]

    def write(self, slots: NDArray | int, **values: NDArray | int) -> None:
        """Fill in fields of the current step of `slots`."""
        now = slots, self.steps[slots]
        for name, value in values.items():
            self._fields[name][now] = value

    def advance(self, slots: NDArray, reward: NDArray) -> None:
        self.write(slots, reward=reward)
        self.steps[slots] += 1

    def episode(self, slot: int, *, bootstraps: bool, won: bool) -> Episode:
        """A copy of a slot's steps, and if it `bootstraps` of the view written after them."""
        steps = int(self.steps[slot])
        tensors = {
            name: torch.from_numpy(self._fields[name][slot, : steps + bootstraps]).to(
                dtype, copy=True
            )
            for name, (_, dtype) in self._stored.items()
        }
        lag = self._fields["lag"][slot, :steps]
        return Episode(
            **tensors,
            steps=steps,
            bootstraps=bootstraps,
            won=won,
            total_reward=float(self._fields["reward"][slot, :steps].sum()),
            mean_lag=float(lag.mean()),
            max_lag=int(lag.max()),
        )

    def state_dict(self) -> dict[str, Tensor]:
        taken = self._taken()
        arrays = {name: field[taken] for name, field in self._fields.items()}
        return {
            name: torch.from_numpy(a) for name, a in (arrays | {"steps": self.steps.copy()}).items()
        }

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self.steps[:] = state["steps"].numpy()
        taken = self._taken()
        for name, field in self._fields.items():
            field[taken] = state[name].numpy()

    def _taken(self) -> NDArray:
        return np.arange(self.actions.shape[1]) < self.steps[:, None]
