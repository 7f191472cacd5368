"""DGN: two layers of multi-head attention over the teammates in sight."""

import torch
from torch import Tensor, nn

from twgq_fast.config import Config
from twgq_fast.envs.base import EnvSpec
from twgq_fast.models.layers import Dense
from twgq_fast.models.parts import Communication
from twgq_fast.models.team import Team
from twgq_kernels import team_attention
from twgq_kernels.attention import reference as attention

LAYERS, HEADS, HEAD_WIDTH = 2, 8, 16


class Dgn(Communication):
    """Y = Linear([X, X', X''])"""

    mixed_precision = True

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__(spec, config)
        width, inner = config.hidden_width, HEADS * HEAD_WIDTH
        self.to_qkv = nn.ModuleList(Dense(width, 3 * inner, relu=True) for _ in range(LAYERS))
        self.merge = nn.ModuleList(Dense(inner, width, relu=True) for _ in range(LAYERS))
        self.output = Dense((1 + LAYERS) * width, width)

    def forward(self, features: Tensor, team: Team) -> Tensor:
        layers, visible = [features], team.visible()
        for to_qkv, merge in zip(self.to_qkv, self.merge, strict=True):
            layers.append(merge(team_attention(to_qkv(layers[-1]), heads=HEADS, mask=visible)))
        return self.output(torch.cat(layers, -1))

    def edges(self, features: Tensor, team: Team) -> Tensor:
        """The first layer's attention, averaged over its heads."""
        q, k, _ = self.to_qkv[0](features).chunk(3, -1)
        return attention.weights(q, k, HEADS, HEAD_WIDTH**-0.5, team.visible()).mean(1)
