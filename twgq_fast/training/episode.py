"""A finished episode: all that passes from the actor to the learner."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from twgq_fast.envs.base import EnvSpec


@dataclass(frozen=True, kw_only=True, slots=True, weakref_slot=True, eq=False)
class Episode:
    """R rows, one per step taken.

    An episode that was cut short and `bootstraps` has one more row, for the view after its last
    step. That row's action and reward are zero and are never learned from.
    """

    obs: Tensor  # [R, N, O]
    state: Tensor  # [R, D]
    avail_actions: Tensor  # [R, N, A] bool
    actions: Tensor  # [R, N] int64
    reward: Tensor  # [R] float32
    steps: int
    bootstraps: bool
    won: bool = False
    total_reward: float = 0.0
    mean_lag: float = 0.0  # of the weights that played it, in updates
    max_lag: int = 0

    @property
    def rows(self) -> int:
        return self.steps + self.bootstraps

    @property
    def nbytes(self) -> int:
        return sum(getattr(self, name).nbytes for name in TENSOR_FIELDS)


TENSOR_FIELDS = ("obs", "state", "avail_actions", "actions", "reward")
_SCALAR_FIELDS = {
    "steps": torch.int64,
    "bootstraps": torch.bool,
    "won": torch.bool,
    "total_reward": torch.float64,
    "mean_lag": torch.float64,
    "max_lag": torch.int64,
}


def step_layout(
    spec: EnvSpec, storage: torch.dtype
) -> dict[str, tuple[tuple[int, ...], torch.dtype]]:
    """The shape and dtype of one row of each tensor field."""
    return {
        "obs": ((spec.n_agents, spec.obs_dim), storage),
        "state": ((spec.state_dim,), storage),
        "avail_actions": ((spec.n_agents, spec.n_actions), torch.bool),
        "actions": ((spec.n_agents,), torch.int64),
        "reward": ((), torch.float32),
    }


def step_bytes(spec: EnvSpec, storage: torch.dtype) -> int:
    layout = step_layout(spec, storage).values()
    return sum(math.prod(shape) * dtype.itemsize for shape, dtype in layout)


def join(episodes: Sequence[Episode]) -> dict[str, Tensor]:
    """One or more episodes as one CPU tensor per field, for a file."""
    rows = {name: torch.cat([getattr(e, name) for e in episodes]).cpu() for name in TENSOR_FIELDS}
    return rows | {
        name: torch.tensor([getattr(e, name) for e in episodes], dtype=dtype)
        for name, dtype in _SCALAR_FIELDS.items()
    }


def split(joined: Mapping[str, Tensor]) -> list[Episode]:
    """The inverse of `join`. Each episode owns its memory, so that replay can free it."""
    lengths = (joined["steps"] + joined["bootstraps"]).tolist()
    columns = {name: joined[name].tolist() for name in _SCALAR_FIELDS}
    columns |= {name: [t.clone() for t in joined[name].split(lengths)] for name in TENSOR_FIELDS}
    return [Episode(**{name: c[i] for name, c in columns.items()}) for i in range(len(lengths))]
