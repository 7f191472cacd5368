"""Who lives and who sees whom, read from the agents' inputs [..., N, I]."""

import torch
from torch import Tensor

from twgq_fast.envs.base import EnvSpec


def living(spec: EnvSpec, x: Tensor) -> Tensor:
    """[..., N] bool"""
    obs = x[..., : spec.obs_dim]
    return (obs != 0).any(-1) if spec.health_at is None else obs[..., spec.health_at] > 0


def both_living(spec: EnvSpec, x: Tensor) -> Tensor:
    """[..., N, N] bool"""
    alive = living(spec, x)
    return alive[..., :, None] & alive[..., None, :]


def seeing(spec: EnvSpec, x: Tensor) -> Tensor:
    """[..., N, N] bool: whether i sees j. Everyone sees itself."""
    agents = spec.n_agents
    itself = torch.eye(agents, dtype=torch.bool, device=x.device)
    if spec.teammates_at is None or spec.teammate_dim is None:
        return both_living(spec, x) | itself
    # An observation has one block for each teammate, in agent order, which opens with "visible".
    flags = spec.teammates_at + spec.teammate_dim * torch.arange(agents - 1, device=x.device)
    sees = itself.repeat(*x.shape[:-2], 1, 1)
    sees[..., ~itself] = (x[..., flags] > 0).flatten(-2)
    return sees
