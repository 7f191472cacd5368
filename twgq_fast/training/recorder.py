"""The steps of the episodes under way, kept until each ends."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from twgq_fast.envs.base import EnvSpec
from twgq_fast.training.arrays import Array, Buffer, as_tensor, copied
from twgq_fast.training.episode import Episode, step_layout

_CPU = torch.device("cpu")


def _zeros(shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    if device.type != "cpu":
        return torch.zeros(shape, dtype=dtype, device=device)
    # NumPy's zeros take no memory until they are written.
    block = np.zeros(math.prod(shape) * dtype.itemsize, np.uint8)
    return torch.from_numpy(block).view(dtype).view(shape)


class Recorder:
    """One row per step for each slot, on `device`. Episodes hold features as `storage`.

    Rewards and lags, which the host needs, stay there.

    Attributes:
        steps: [slots], taken in each episode under way.
        spare_row: belongs to no slot, and takes what pads a batch.
    """

    def __init__(
        self, spec: EnvSpec, slots: int, storage: torch.dtype, device: torch.device = _CPU
    ) -> None:
        self._stored = step_layout(spec, storage)
        self._device, self._length = device, spec.episode_limit + 1
        self.steps = np.zeros(slots, np.int64)
        self._first = np.arange(slots) * self._length
        self.spare_row = rows = slots * self._length
        self._reward, self._lag = np.zeros(rows, np.float32), np.zeros(rows, np.int64)
        # Features are rounded as an episode is copied out, which spares every step two calls.
        self._fields = {
            name: Buffer(_zeros((rows + 1, *shape), dtype, device))
            for name, (shape, dtype) in step_layout(spec, torch.float32).items()
            if name != "reward"
        }

    def rows(self, slots: NDArray) -> NDArray:
        """Where the current step of `slots` goes."""
        return self._first[slots] + self.steps[slots]

    def write(self, rows: Array, obs: Array, state: Array, avail: Array, actions: Array) -> None:
        """Given tensors, this never waits for their device."""
        for field, values in zip(self._fields.values(), (obs, state, avail, actions), strict=True):
            field.like(rows)[rows] = values

    def note_lag(self, slots: NDArray, lag: int) -> None:
        self._lag[self.rows(slots)] = lag

    def advance(self, slots: NDArray, reward: NDArray) -> None:
        self._reward[self.rows(slots)] = reward
        self.steps[slots] += 1

    def write_last_view(self, slot: int, obs: Tensor, state: Tensor, avail: Tensor) -> None:
        """Add the row after a slot's last step, for an episode that bootstraps."""
        row = slot * self._length + int(self.steps[slot])
        for name, values in ("obs", obs), ("state", state), ("avail_actions", avail):
            self._fields[name].tensor[row].copy_(values)
        self._fields["actions"].tensor[row].zero_()
        self._reward[row] = 0

    def episode(self, slot: int, *, bootstraps: bool, won: bool) -> Episode:
        """A copy of a slot's steps, and if it `bootstraps` of the view written after them."""
        first, steps = slot * self._length, int(self.steps[slot])
        rows = slice(first, first + steps + bootstraps)
        reward, lag = copied(self._reward[rows], torch.float32), self._lag[rows][:steps].tolist()
        return Episode(
            **{
                name: copied(field.native[rows], self._stored[name][1])
                for name, field in self._fields.items()
            },
            reward=reward if self._device == _CPU else reward.to(self._device),
            steps=steps,
            bootstraps=bootstraps,
            won=won,
            total_reward=sum(reward.tolist()),
            mean_lag=sum(lag) / steps,
            max_lag=max(lag),
        )

    def first_rows(self) -> dict[str, Tensor]:
        """Views of all that `write` touches while no slot has taken a step."""
        return {name: field.tensor[: -1 : self._length] for name, field in self._fields.items()}

    def actions(self) -> NDArray:
        """[slots, limit + 1, N], of which each slot's first `steps` have been taken."""
        return self._fields["actions"].tensor[:-1].unflatten(0, (-1, self._length)).cpu().numpy()

    def state_dict(self) -> dict[str, Tensor]:
        taken = self._taken()
        state = {name: field[taken].cpu() for name, field in self._columns().items()}
        return state | {"steps": torch.tensor(self.steps)}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self.steps[:] = state["steps"].numpy()
        taken = self._taken()
        for name, field in self._columns().items():
            field[taken] = state[name].to(field.device)

    def _columns(self) -> dict[str, Tensor]:
        fields = {name: field.tensor for name, field in self._fields.items()}
        return fields | {"reward": as_tensor(self._reward), "lag": as_tensor(self._lag)}

    def _taken(self) -> Tensor:
        return torch.from_numpy(np.flatnonzero(np.arange(self._length) < self.steps[:, None]))
