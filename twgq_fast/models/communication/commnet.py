"""CommNet: each agent hears the mean of the others."""

import torch
from torch import Tensor

from twgq_fast.config import Config
from twgq_fast.envs.base import EnvSpec
from twgq_fast.models.layers import Dense
from twgq_fast.models.parts import Communication
from twgq_fast.models.team import Team

EXCHANGES = 2


class CommNet(Communication):
    """h ← tanh(E x + H h + mean of C h over the other living agents), from h = 0."""

    mixed_precision = after_gru = True

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__(spec, config)
        width = config.hidden_width
        self.skip, self.own, self.message = (Dense(width, width) for _ in range(3))

    def forward(self, features: Tensor, team: Team) -> Tensor:
        skip, mean = self.skip(features), self.edges(features, team)
        h = (skip + self.own.bias.to(skip.dtype)).tanh()
        for _ in range(EXCHANGES):
            h = torch.baddbmm(skip + self.own(h), mean, self.message(h)).tanh()
        return h

    def edges(self, features: Tensor, team: Team) -> Tensor:
        others = 1 - torch.eye(features.shape[1], device=features.device)
        heard = team.alive()[:, None, :] * others
        return (heard / heard.sum(-1, keepdim=True).clamp(min=1)).to(features.dtype)
