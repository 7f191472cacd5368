"""TWG-Q's communication: a graph convolution over edge weights that change with time."""

import math

import torch
from torch import Tensor, nn

from twgq_fast.config import Config
from twgq_fast.envs.base import EnvSpec
from twgq_fast.errors import UserError
from twgq_fast.models.layers import Dense, uniform_parameter
from twgq_fast.models.parts import Temporal
from twgq_fast.models.team import Team
from twgq_kernels import graph_conv


class WeightedGraph(nn.Module):
    """The cooperation graph (Eq. 6-8). Without a `temporal` module, its weights are uniform."""

    def __init__(self, spec: EnvSpec, config: Config, temporal: Temporal | None) -> None:
        super().__init__()
        if config.graph_agents == "visible" and spec.teammates_at is None:
            raise UserError(
                f"graph_agents is visible, but {config.map} does not tell who sees whom; "
                "use living or all"
            )
        width, agents = config.hidden_width, spec.n_agents
        self.backend, self.members = config.backend, config.graph_agents
        self.symmetric, self.temporal = config.symmetric, temporal
        if temporal is not None:
            self.edge_head = Dense(config.temporal_width, agents)
            # Each row of the adjacency then starts with a sum near 2, whatever the team's size.
            nn.init.constant_(self.edge_head.bias, -math.log(max(agents - 1, 1)))
        self.weight = uniform_parameter(config.graph_layers, width, width, fan_in=width)

    def forward(self, features: Tensor, logits: Tensor | None, team: Team) -> Tensor:
        """Mix `features` [S, N, H] by the edges' `logits` [S, N, N], and join both [S, N, 2H]."""
        # The kernel takes the sigmoid itself where nothing has to follow it.
        fused = logits is not None and not self.symmetric
        edges = logits if logits is not None and fused else self._weights(logits, team)
        return graph_conv(
            features,
            edges,
            self.weight,
            mask=self._mask(team),
            sigmoid=fused,
            join=True,
            backend=self.backend,
        )

    def strengths(self, logits: Tensor) -> Tensor:
        """The weights [S, N, N] before any mask or self-loop."""
        weights = logits.sigmoid()
        return (weights + weights.mT) / 2 if self.symmetric else weights

    def adjacency(self, logits: Tensor | None, team: Team) -> Tensor:
        """Â [S, N, N], which the kernel never stores."""
        weights, mask = self._weights(logits, team), self._mask(team)
        weights = weights if mask is None else weights * mask
        return weights.maximum(torch.eye(weights.shape[-1], device=weights.device))

    def _weights(self, logits: Tensor | None, team: Team) -> Tensor:
        if logits is not None:
            return self.strengths(logits)
        steps, agents, _ = team.inputs.shape
        return team.inputs.new_full((steps, agents, agents), 1 / agents)

    def _mask(self, team: Team) -> Tensor | None:
        if self.members == "all":
            return None
        return team.visible() if self.members == "visible" else team.both_alive()
