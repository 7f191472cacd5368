"""The batched interface that every environment offers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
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


@dataclass(frozen=True, kw_only=True, slots=True)
class Step:
    """What E environments of N agents report, as CPU tensors.

    Where an episode has just ended, `obs`, `state` and `avail_actions` already belong to the
    next one, and the `final_` fields hold the ended episode's last view; elsewhere those fields
    mean nothing. At most one of `terminated` and `truncated` is set.
    """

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
    """E environments that restart by themselves."""

    spec: EnvSpec
    num_envs: int

    def reset(self) -> Step:
        """Start a new episode in every environment."""

    def step(self, actions: Tensor) -> Step:
        """Apply integer `actions` [E, N]."""

    def close(self) -> None:
        """Release threads and processes."""
