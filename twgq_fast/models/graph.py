"""The communication module: a graph convolution over edge weights that change with time."""

import math

from torch import Tensor, nn

from twgq_fast.config import Config
from twgq_fast.models.layers import Dense, uniform_parameter
from twgq_fast.models.temporal import TemporalConv
from twgq_kernels import graph_conv


class WeightedGraph(nn.Module):
    """TWG-Q's cooperation graph (Eq. 6-8)."""

    def __init__(self, inputs: int, agents: int, config: Config) -> None:
        super().__init__()
        width = config.hidden_width
        self.backend = config.backend
        self.temporal = TemporalConv(inputs, config.temporal_width, config.dilations, self.backend)
        self.edge_head = Dense(config.temporal_width, agents)
        # Each row of the adjacency then starts with a sum near 2, whatever the team's size.
        nn.init.constant_(self.edge_head.bias, -math.log(max(agents - 1, 1)))
        self.weight = uniform_parameter(config.graph_layers, width, width, fan_in=width)

    def forward(self, features: Tensor, history: Tensor) -> tuple[Tensor, Tensor]:
        """Mix `features` [S, N, H] by weights drawn from the temporal module's `history` [S, N, C].

        Returns `features` beside the graph's [S, N, 2H], and the edge weights' logits [S, N, N].
        """
        logits = self.edge_head(history)
        both = graph_conv(
            features, logits, self.weight, sigmoid=True, join=True, backend=self.backend
        )
        return both, logits
