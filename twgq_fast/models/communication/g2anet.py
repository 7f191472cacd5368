"""G2ANet: soft attention over the teammates that a hard gate lets through."""

import torch
from torch import Tensor, nn

from twgq_fast.config import Config
from twgq_fast.envs.base import EnvSpec
from twgq_fast.models.layers import Dense, uniform_parameter
from twgq_fast.models.parts import Communication
from twgq_fast.models.team import Team
from twgq_kernels import pair_gru, team_attention
from twgq_kernels.attention import reference as attention
from twgq_kernels.dense import dense

WIDTH = 32
TEMPERATURE = 0.01
# Past this a sigmoid is 0 or 1 to float32's precision, and `pair_gru` can skip its gradient.
SATURATED = 17


class G2ANet(Communication):
    """Y = Linear([x, Σ gate · attention · ReLU(Wv x)]) over the other agents."""

    mixed_precision = after_gru = noisy = True

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__(spec, config)
        width = config.hidden_width
        # Each agent reads its pairs with the others forwards and backwards.
        self.scans = nn.ModuleList(nn.GRUCell(2 * width, width) for _ in range(2))
        self.to_gate = Dense(2 * width, 2)
        self.query_and_key = uniform_parameter(width, 2 * WIDTH, fan_in=width)
        self.to_value = Dense(width, WIDTH, relu=True)
        self.output = Dense(width + WIDTH, width)

    def forward(self, features: Tensor, team: Team) -> Tensor:
        heard = self.to_value(features)
        if features.shape[1] == 1:
            heard = torch.zeros_like(heard)
        else:
            q, k, others, gates = self._parts(features, team)
            heard = team_attention(q, k, heard, mask=others, gate=gates.to(heard.dtype))
        return self.output(torch.cat([features, heard], -1))

    def edges(self, features: Tensor, team: Team) -> Tensor | None:
        if features.shape[1] == 1:
            return None
        q, k, others, gates = self._parts(features, team)
        return gates * attention.weights(q, k, 1, WIDTH**-0.5, others).squeeze(1)

    def _parts(self, features: Tensor, team: Team) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Queries and keys [S, N, 32], who is another agent, and the gates, both [S, N, N]."""
        # A Gumbel softmax of two is a sigmoid of their difference, whose noise is logistic.
        logits = self.to_gate.bias.diff()
        readouts = self.to_gate.weight.diff(dim=0).view(2, -1)
        for scan, readout, reverse in zip(self.scans, readouts, (False, True), strict=True):
            logits = logits + pair_gru(
                features, readout, *scan.parameters(), reverse=reverse, backend=self.backend
            )
        agents = features.shape[1]
        if (uniform := team.uniform(agents * agents)) is not None:
            logits = logits + uniform.logit_().view(logits.shape)
        gates = (logits / TEMPERATURE).clamp(-SATURATED, SATURATED).sigmoid()
        others = ~torch.eye(agents, dtype=torch.bool, device=features.device)
        q, k = dense(features, self.query_and_key).chunk(2, -1)
        return q, k, others.expand_as(gates), gates
