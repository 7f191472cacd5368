"""The mixers, which turn the agents' values into the team's."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from twgq_fast.config import Config
from twgq_fast.envs.base import EnvSpec


def _mlp(inputs: int, hidden: int, outputs: int, *, output_bias: bool = True) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs, bias=output_bias)
    )


def _deep(inputs: int, outputs: int, config: Config) -> nn.Module:
    hidden, depth = config.hypernet_width, config.qplex_layers
    if depth == 1:
        return nn.Linear(inputs, outputs)
    middle = [nn.Linear(hidden, hidden), nn.ReLU()] if depth == 3 else []
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), *middle, nn.Linear(hidden, outputs))


class ReferenceMixer(nn.Module):
    """QMIX: Q_tot = ELU(q |W1(s)| + b1(s)) |w2(s)| + V(s)"""

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__()
        hyper, width = config.hypernet_width, config.mixer_width
        self.w1 = _mlp(spec.state_dim, hyper, spec.n_agents * width)
        self.w2 = _mlp(spec.state_dim, hyper, width)
        self.value = _mlp(spec.state_dim, width, 1)
        self.b1 = nn.Linear(spec.state_dim, width)

    def forward(self, q: Tensor, state: Tensor) -> Tensor:
        """Chosen values [B, T, N] and states [B, T, D] -> [B, T]"""
        w1 = self.w1(state).abs().unflatten(-1, (q.shape[-1], -1))
        hidden = F.elu((q[..., None, :] @ w1).squeeze(-2) + self.b1(state))
        return (hidden * self.w2(state).abs()).sum(-1) + self.value(state).squeeze(-1)


class ReferenceVdn(nn.Module):
    """Q_tot = Σ Qᵢ"""

    def forward(self, q: Tensor, state: Tensor) -> Tensor:
        return q.sum(-1)


class ReferenceIql(nn.Module):
    """No team value: the agents' own [B, T, N] are each learned."""

    def forward(self, q: Tensor, state: Tensor) -> Tensor:
        return q


class ReferenceQplex(nn.Module):
    """Q_tot = Σ (wᵢ Qᵢ + vᵢ) + Σ (λᵢ − 1) sg(Aᵢ), where Aᵢ = wᵢ (Qᵢ − max Qᵢ)."""

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__()
        self.spec, self.width = spec, config.mixer_width
        state, agents, heads = spec.state_dim, spec.n_agents, range(4)
        own = agents if spec.ally_state_dim is None else spec.ally_state_dim
        self.queries = nn.ModuleList(
            _mlp(state, config.hypernet_width, self.width, output_bias=False) for _ in heads
        )
        self.keys = nn.ModuleList(nn.Linear(own, self.width, bias=False) for _ in heads)
        self.value = _mlp(state, self.width, 1)
        self.f = nn.ModuleList(_deep(state, 1, config) for _ in heads)
        self.g = nn.ModuleList(_deep(state, agents, config) for _ in heads)
        joint = agents * spec.n_actions
        self.h = nn.ModuleList(_deep(state + joint, agents, config) for _ in heads)

    def forward(
        self, q: Tensor, state: Tensor, best: Tensor, actions: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Q_tot and the attention penalty, both [B, T].

        `q`, `best` and `actions` are [B, T, N]: the chosen values, the largest available values
        and the chosen actions.
        """
        logits = self.logits(state)
        w = (logits / math.sqrt(self.width)).softmax(-1).sum(-2) + 1e-10
        v = self.value(state) / self.spec.n_agents
        advantage = (w * (q - best)).detach()
        q_total = (w * q + v).sum(-1) + ((self.lambdas(state, actions) - 1) * advantage).sum(-1)
        return q_total, 0.001 * logits.square().mean(-1).sum(-1)

    def logits(self, state: Tensor) -> Tensor:
        """[B, T, 4, N]: each head's query of the state, dotted with its key of eᵢ."""
        agents, own = self.spec.n_agents, self.spec.ally_state_dim
        if own is None:
            e = torch.eye(agents).to(state)
        else:
            e = state[..., : agents * own].unflatten(-1, (agents, own))
        heads = zip(self.queries, self.keys, strict=True)
        return torch.stack([(query(state)[..., None, :] * k(e)).sum(-1) for query, k in heads], -2)

    def lambdas(self, state: Tensor, actions: Tensor) -> Tensor:
        """[B, T, N]: λᵢ = Σₖ (|fₖ(s)| + 1e-10) σ(gₖ(s))ᵢ σ(hₖ([s, u]))ᵢ"""
        u = F.one_hot(actions, self.spec.n_actions).flatten(-2).to(state)
        both = torch.cat([state, u], dim=-1)
        terms = [
            (f(state).abs() + 1e-10) * g(state).sigmoid() * h(both).sigmoid()
            for f, g, h in zip(self.f, self.g, self.h, strict=True)
        ]
        return torch.stack(terms).sum(0)


def mixer_module(spec: EnvSpec, config: Config) -> nn.Module:
    match name := config.module("mixer"):
        case "qmix":
            return ReferenceMixer(spec, config)
        case "vdn":
            return ReferenceVdn()
        case "iql":
            return ReferenceIql()
        case "qplex":
            return ReferenceQplex(spec, config)
    raise ValueError(f"the mixer {name!r} has no reference")
