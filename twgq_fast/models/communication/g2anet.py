"""G2ANet: soft attention over the teammates that a hard gate lets through."""

import torch
from torch import Tensor, nn

from twgq_fast.config import Config
from twgq_fast.envs.base import EnvSpec
from twgq_fast.models.layers import Dense, Recurrence, uniform_parameter
from twgq_fast.models.parts import Communication
from twgq_fast.models.team import Team, with_diagonal
from twgq_kernels.dense import dense

WIDTH = 32
TEMPERATURE = 0.01


class G2ANet(Communication):
    """Y = Linear([x, Σ gate · attention · ReLU(Wv x)]) over the other agents."""

    mixed_precision = after_gru = noisy = True

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__(spec, config)
        width = config.hidden_width
        # Each agent reads its pairs with the others forwards and backwards.
        self.scans = nn.ModuleList(Recurrence(2 * width, width, config.backend) for _ in range(2))
        self.to_gate = Dense(2 * width, 2)
        self.query_and_key = uniform_parameter(width, 2 * WIDTH, fan_in=width)
        self.to_value = Dense(width, WIDTH, relu=True)
        self.output = Dense(width + WIDTH, width)

    def forward(self, features: Tensor, team: Team) -> Tensor:
        heard = self.edges(features, team).to(features.dtype) @ self.to_value(features)
        return self.output(torch.cat([features, heard], -1))

    def edges(self, features: Tensor, team: Team) -> Tensor:
        steps, agents, _ = features.shape
        if agents == 1:
            return features.new_zeros(steps, 1, 1)
        # A Gumbel softmax of two is a sigmoid of their difference, whose noise is logistic.
        logits = self._gate_logits(features)
        if (uniform := team.uniform(agents * agents)) is not None:
            logits = logits + uniform.logit().view(logits.shape)
        q, k = dense(features, self.query_and_key).chunk(2, -1)
        itself = torch.eye(agents, dtype=torch.bool, device=features.device)
        scores = (q @ k.mT).float().masked_fill(itself, -torch.inf)
        return (logits / TEMPERATURE).sigmoid() * (scores * WIDTH**-0.5).softmax(-1)

    def _gate_logits(self, features: Tensor) -> Tensor:
        steps, agents, width = features.shape
        place = torch.arange(agents - 1)[:, None]
        others = place + (place >= torch.arange(agents))
        pairs = torch.cat(
            [features[:, None].expand(-1, agents - 1, -1, -1), features[:, others]], -1
        )
        lengths = [agents - 1] * steps
        ahead = (
            self.scans[0].unroll(pairs.flatten(0, 1), lengths).view(steps, agents - 1, agents, -1)
        )
        back = self.scans[1].unroll(pairs.flip(1).flatten(0, 1), lengths).view(ahead.shape).flip(1)
        readout, bias = self.to_gate.weight.diff(dim=0)[0], self.to_gate.bias.diff()
        return with_diagonal((torch.cat([ahead, back], -1) @ readout).mT, 0) + bias
