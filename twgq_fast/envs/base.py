"""The batched interface that every environment offers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, runtime_checkable

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from torch import Tensor


@dataclass(frozen=True, kw_only=True, slots=True)
class EnvSpec:
    """Sizes and conventions that stay fixed for an environment's life."""

    n_agents: int
    n_actions: int
    obs_dim: int
    state_dim: int
    episode_limit: int
    bounded: bool  # features stay near [-1, 1], so replay may hold them in half precision
    timeout_is_terminal: bool  # SMAC's convention: no value is bootstrapped past the time limit
    # The rest say where SMAC keeps what some methods need, and are None where that is unknown.
    health_at: int | None = None  # the observation's entry that is positive while its agent lives
    teammates_at: int | None = None  # where its blocks for the other agents begin, in their order
    teammate_dim: int | None = None  # a block's entries, of which the first is 1 for one in sight
    ally_state_dim: int | None = None  # the state begins with so many entries for each agent

    @property
    def input_dim(self) -> int:
        """An agent reads its observation, then its last action and its id as one-hots."""
        return self.obs_dim + self.n_actions + self.n_agents


@dataclass(frozen=True, kw_only=True, slots=True)
class Step:
    """What E environments of N agents report, as CPU tensors. E may be any part of the batch.

    Where an episode has just ended, `obs`, `state` and `avail_actions` already belong to the
    next one, and if it was truncated the `final_` fields hold its last view. At most one of
    `terminated`, `truncated` and `restarted` is set.
    """

    slots: Tensor  # [E] int64: which environments these are
    restarted: Tensor  # [E] bool: an episode begins, and any that was under way is void
    obs: Tensor  # [E, N, obs_dim] float32
    state: Tensor  # [E, state_dim] float32
    avail_actions: Tensor  # [E, N, n_actions] bool
    reward: Tensor  # [E] float32
    terminated: Tensor  # [E] bool: the episode was decided
    truncated: Tensor  # [E] bool: it reached the time limit undecided
    won: Tensor  # [E] bool
    final_obs: Tensor
    final_state: Tensor
    final_avail_actions: Tensor


class BatchedEnv(Protocol):
    """Environments that restart by themselves. Each call reports those that await actions."""

    spec: EnvSpec
    num_envs: int
    idle_seconds: float  # that an environment has spent waiting for actions, on average

    def reset(self) -> Step:
        """Start a new episode in every environment."""

    def step(self, actions: Tensor) -> Step:
        """Apply integer `actions` [E, N] to the environments of the latest Step."""

    def close(self) -> None:
        """Release threads and processes."""


@runtime_checkable
class Repeatable(Protocol):
    """Environments whose episodes follow from a number and the actions, and so can be resumed."""

    def openings(self) -> NDArray:
        """The number [E] uint64 that each episode under way began from."""

    def repeat(self, openings: NDArray, actions: NDArray, steps: NDArray) -> Step | None:
        """Play the first `steps` [E] of `actions` [E, T, N] from `openings`.

        None if that cannot be done under today's rules; the environments then need a reset.
        """
