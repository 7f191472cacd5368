"""What a communication module can know of the team besides its features."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from twgq_fast.envs.base import EnvSpec
from twgq_fast.models import noise


@dataclass(frozen=True, slots=True)
class Team:
    """S steps of N agents. All is read from their observations, so replay stores nothing more."""

    inputs: Tensor  # [S, N, I]
    spec: EnvSpec
    noise_keys: Tensor | None = None  # [S] int64

    def alive(self) -> Tensor:
        """[S, N] bool. Where health is unknown, an agent is absent if it observes only zeros."""
        if self.spec.health_at is None:
            return self.inputs[..., : self.spec.obs_dim].ne(0).any(-1)
        return self.inputs[..., self.spec.health_at] > 0

    def both_alive(self) -> Tensor:
        """[S, N, N] bool"""
        alive = self.alive()
        return alive[:, :, None] & alive[:, None, :]

    def visible(self) -> Tensor:
        """[S, N, N] bool: whether i sees j, or is j. Where sight is unknown, all living ones do."""
        agents, first, stride = self.spec.n_agents, self.spec.teammates_at, self.spec.teammate_dim
        if first is None or stride is None:
            itself = torch.eye(agents, dtype=torch.bool, device=self.inputs.device)
            return self.both_alive() | itself
        seen = self.inputs[..., first : first + (agents - 1) * stride : stride] > 0
        return _with_diagonal(seen)

    def uniform(self, count: int) -> Tensor | None:
        """Random numbers [S, count] between 0 and 1, or None in targets and tests."""
        return None if self.noise_keys is None else noise.uniform(self.noise_keys, count)


def _with_diagonal(others: Tensor) -> Tensor:
    """Spread each agent's entries for the `others` [S, N, N - 1] to [S, N, N], around True."""
    steps, agents, _ = others.shape
    # In a flat matrix, N entries lie between one of the diagonal's and the next.
    runs = F.pad(others.reshape(steps, agents - 1, agents), (1, 0), value=True)
    return F.pad(runs.flatten(1), (0, 1), value=True).view(steps, agents, agents)
