"""QMIX's mixer."""

from torch import Tensor, nn

from twgq_fast.config import Config
from twgq_fast.envs.base import EnvSpec
from twgq_fast.models.layers import Dense
from twgq_kernels import monotonic_mix


class QMixer(nn.Module):
    """A team value that rises with each agent's value, weighted by hypernetworks of the state."""

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__()
        hyper, width = config.hypernet_width, config.mixer_width
        # Four layers read the state. They have one fan-in, so one product starts the same as four.
        self.parts = [hyper, hyper, width, width]
        self.from_state = Dense(spec.state_dim, sum(self.parts))
        self.to_w1 = Dense(hyper, spec.n_agents * width)
        self.to_w2 = Dense(hyper, width)
        self.to_value = Dense(width, 1)
        self.backend = config.backend

    def forward(self, q: Tensor, state: Tensor) -> Tensor:
        """Float32 `q` [S, N] and `state` [S, D] in the operands' dtype -> float32 [S]."""
        for_w1, for_w2, for_value, b1 = self.from_state(state).split(self.parts, dim=-1)
        w1, w2 = self.to_w1(for_w1.relu()).view(*q.shape, -1), self.to_w2(for_w2.relu())
        value = self.to_value(for_value.relu().float()).squeeze(1)
        return monotonic_mix(q, w1, b1, w2, backend=self.backend) + value
