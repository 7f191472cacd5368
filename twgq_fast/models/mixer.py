"""The mixers of QMIX, VDN and IQL."""

from torch import Tensor

from twgq_fast.config import Config
from twgq_fast.envs.base import EnvSpec
from twgq_fast.models.layers import Dense
from twgq_fast.models.parts import Choice, Mixer
from twgq_kernels import monotonic_mix


class QMixer(Mixer):
    """A team value that rises with each agent's value, weighted by hypernetworks of the state."""

    mixed_precision = True

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__(spec, config)
        hyper, width = config.hypernet_width, config.mixer_width
        # Four layers read the state. They have one fan-in, so one product starts the same as four.
        self.parts = [hyper, hyper, width, width]
        self.from_state = Dense(spec.state_dim, sum(self.parts))
        self.to_w1 = Dense(hyper, spec.n_agents * width)
        self.to_w2 = Dense(hyper, width)
        self.to_value = Dense(width, 1)

    def forward(self, q: Tensor, state: Tensor, choice: Choice | None = None) -> Tensor:
        for_w1, for_w2, for_value, b1 = self.from_state(state).split(self.parts, dim=-1)
        w1, w2 = self.to_w1(for_w1.relu()).view(*q.shape, -1), self.to_w2(for_w2.relu())
        value = self.to_value(for_value.relu().float()).squeeze(1)
        return monotonic_mix(q, w1, b1, w2, backend=self.backend) + value


class SumMixer(Mixer):
    """VDN."""

    mixed_precision = True

    def forward(self, q: Tensor, state: Tensor, choice: Choice) -> Tensor:
        return q.sum(-1)


class NoMixer(Mixer):
    """IQL: each agent learns the team's return by itself."""

    mixed_precision = True

    def forward(self, q: Tensor, state: Tensor, choice: Choice) -> Tensor:
        return q
