"""The three kinds of module that methods differ in. docs/extending.md shows how to add one.

Shapes: S rows of packed episodes, B environment slots, N agents.
"""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from twgq_fast.config import Config
from twgq_fast.envs.base import EnvSpec
from twgq_fast.models.memory import State
from twgq_fast.models.team import Team
from twgq_kernels import Packing


class Part(nn.Module):
    """Built from the environment's sizes and the run's settings."""

    setting: ClassVar[str]
    mixed_precision: ClassVar[bool] = False  # it takes bfloat16 inputs beside its float32 weights

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__()
        self.spec, self.backend = spec, config.backend

    def operand(self, x: Tensor) -> Tensor:
        return x if self.mixed_precision else x.float()


class Temporal(Part):
    """Turns each agent's inputs so far into `temporal_width` features for its edge weights."""

    setting = "temporal"

    def forward(self, inputs: Tensor, packing: Packing) -> Tensor:
        """Whole episodes [S, N, I] -> [S, N, C]"""
        raise NotImplementedError

    def new_state(self, slots: int, dtype: torch.dtype, device: torch.device) -> State:
        """What `step` remembers. `dtype` is that of its inputs."""
        return State()

    def step(self, inputs: Tensor, slots: Tensor, state: State) -> Tensor:
        """The next step [B, N, I] of distinct `slots` [B] -> [B, N, C]. Writes to `state`."""
        raise NotImplementedError


class Communication(Part):
    """Lets the agents of one step exchange features, of `hidden_width`."""

    setting = "communication"
    after_gru: ClassVar[bool] = False
    noisy: ClassVar[bool] = False  # it draws from `Team.uniform`

    def forward(self, features: Tensor, team: Team) -> Tensor:
        """[S, N, H] -> [S, N, H]"""
        raise NotImplementedError

    def edges(self, features: Tensor, team: Team) -> Tensor | None:
        """The weights [S, N, N] with which i takes from j, if there are any to draw."""
        return None


@dataclass(frozen=True, slots=True)
class Choice:
    """What the values that a mixer gets were chosen from."""

    values: Tensor  # [S, N, A] float32
    avail_actions: Tensor  # [S, N, A] bool
    taken: Tensor | None = None  # [S, N] int64, or else the best available by `scores`
    scores: Tensor | None = None

    def actions(self) -> Tensor:
        """[S, N] int64"""
        if self.taken is not None:
            return self.taken
        assert self.scores is not None
        return self.scores.masked_fill(~self.avail_actions, -torch.inf).argmax(-1)


class Mixer(Part):
    """Makes the value that is learned from the agents' values."""

    setting = "mixer"

    def forward(self, q: Tensor, state: Tensor, choice: Choice) -> Tensor | tuple[Tensor, Tensor]:
        """Float32 `q` [S, N] and `state` [S, D] -> float32 [S], or [S, N] for a value each.

        A second result [S] is a penalty, whose mean over transitions is added to the loss.
        """
        raise NotImplementedError
