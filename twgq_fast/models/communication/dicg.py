"""DICG: a graph convolution over an adjacency that attention infers."""

from torch import Tensor, nn

from twgq_fast.config import Config
from twgq_fast.envs.base import EnvSpec
from twgq_fast.models.layers import Dense, uniform_parameter
from twgq_fast.models.parts import Communication
from twgq_fast.models.team import Team
from twgq_kernels import team_attention
from twgq_kernels.attention import reference as attention
from twgq_kernels.dense import dense

LAYERS = 2


class Dicg(Communication):
    """H ← tanh(M H W + b) from H = X, with M = softmax(X Wa Xᵀ); Y = X + H."""

    mixed_precision = True

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__(spec, config)
        width = config.hidden_width
        self.attention = uniform_parameter(width, width, fan_in=width)
        self.layers = nn.ModuleList(Dense(width, width) for _ in range(LAYERS))

    def forward(self, features: Tensor, team: Team) -> Tensor:
        h, queries = features, dense(features, self.attention)
        for layer in self.layers:
            h = layer(team_attention(queries, features, h, scale=1)).tanh()
        return features + h

    def edges(self, features: Tensor, team: Team) -> Tensor:
        return attention.weights(dense(features, self.attention), features, 1, 1).squeeze(1)
