"""DGN: two layers of multi-head attention over the teammates in sight."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from twgq_fast.config import Config
from twgq_fast.envs.base import EnvSpec
from twgq_fast.models.layers import Dense
from twgq_fast.models.parts import Communication
from twgq_fast.models.team import Team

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
            q, k, v = (
                t.transpose(1, 2)
                for t in to_qkv(layers[-1]).unflatten(-1, (3, HEADS, -1)).unbind(2)
            )
            layers.append(
                merge(
                    F.scaled_dot_product_attention(q, k, v, visible[:, None])
                    .transpose(1, 2)
                    .flatten(2)
                )
            )
        return self.output(torch.cat(layers, -1))

    def edges(self, features: Tensor, team: Team) -> Tensor:
        """The first layer's attention, averaged over its heads."""
        q, k, _ = self.to_qkv[0](features).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        return (q @ k.mT / 4).masked_fill(~team.visible()[:, None], -torch.inf).softmax(-1).mean(1)
