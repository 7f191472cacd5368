"""QPLEX's duplex duelling mixer, in the form that its authors train online on SMAC."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from twgq_fast.config import Config
from twgq_fast.envs.base import EnvSpec
from twgq_fast.models.layers import Dense, uniform_parameter
from twgq_fast.models.parts import Choice, Mixer
from twgq_kernels import pick_best

HEADS = 4
PENALTY = 0.001  # on the attention's squared logits
TINY = 1e-10


class _DeepHeads(nn.ModuleList):
    """A network of its own for each head, with their outputs side by side."""

    def __init__(self, inputs: int, outputs: int, config: Config) -> None:
        sizes = [inputs] + [config.hypernet_width] * (config.qplex_layers - 1)
        super().__init__(
            nn.Sequential(
                *(Dense(*pair, relu=True) for pair in pairwise(sizes)), Dense(sizes[-1], outputs)
            )
            for _ in range(HEADS)
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([head(x) for head in self], -1)


def _heads(inputs: int, outputs: int, config: Config) -> nn.Module:
    if config.qplex_layers == 1:
        return Dense(inputs, HEADS * outputs)
    return _DeepHeads(inputs, outputs, config)


class QPlex(Mixer):
    """Q_tot = Σ w Q + v + Σ (λ − 1) sg(w (Q − max Q)), with w(s) and λ(s, u) positive."""

    mixed_precision = True

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__(spec, config)
        hyper, width, agents = config.hypernet_width, config.mixer_width, spec.n_agents
        # The hidden layers of the queries and of v, then the parts of λ = Σ |f| σ(g) σ(h).
        self.hidden = Dense(spec.state_dim, HEADS * hyper + width, relu=True)
        self.to_f = _heads(spec.state_dim, 1, config)
        self.to_g = _heads(spec.state_dim, agents, config)
        self.to_h = _heads(spec.state_dim + agents * spec.n_actions, agents, config)
        self.to_value = Dense(width, 1)
        entries = spec.ally_state_dim or agents
        self.query_weight = uniform_parameter(HEADS, hyper, width, fan_in=hyper)
        self.key_weight = uniform_parameter(HEADS, width, entries, fan_in=entries)

    def forward(self, q: Tensor, state: Tensor, choice: Choice) -> tuple[Tensor, Tensor]:
        _, hyper, width = self.query_weight.shape
        for_queries, for_value = self.hidden(state).float().split([HEADS * hyper, width], -1)
        logits = self._logits(for_queries, state)
        weights = (logits * width**-0.5).softmax(-1).sum(1) + TINY
        best = pick_best(choice.values, choice.avail_actions, choice.values, backend=self.backend)
        advantages = (weights * (q - best)).detach()
        total = weights * q + (self._importance(state, choice) - 1) * advantages
        penalty = PENALTY * logits.square().mean(-1).sum(-1)
        return total.sum(-1) + self.to_value(for_value).squeeze(1), penalty

    def _logits(self, for_queries: Tensor, state: Tensor) -> Tensor:
        """[S, heads, N]. The two weights are multiplied first, so no agent's key is ever formed."""
        agents, entries = self.spec.n_agents, self.spec.ally_state_dim
        both = torch.block_diag(*(self.query_weight @ self.key_weight))
        queries = (for_queries @ both).view(len(state), HEADS, -1)
        if entries is None:  # an agent's id stands in for its slice of the state
            return queries
        return queries @ state[:, : agents * entries].float().view(-1, agents, entries).mT

    def _importance(self, state: Tensor, choice: Choice) -> Tensor:
        """λ [S, N]"""
        steps, agents = len(state), self.spec.n_agents
        joint = state.new_zeros(choice.values.shape).scatter_(-1, choice.actions()[..., None], 1)
        h = self.to_h(torch.cat([state, joint.flatten(1)], -1)).float()
        f, g = self.to_f(state).float(), self.to_g(state).float()
        gates = (g.sigmoid() * h.sigmoid()).view(steps, HEADS, agents)
        return ((f.abs() + TINY)[..., None] * gates).sum(1)
