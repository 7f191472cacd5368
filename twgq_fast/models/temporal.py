"""The paper's temporal convolution, and the modules that its ablations put in its place."""

import torch
from torch import Tensor, nn

from twgq_fast.config import Config
from twgq_fast.envs.base import EnvSpec
from twgq_fast.errors import UserError
from twgq_fast.models.layers import Dense, Recurrence, uniform_parameter
from twgq_fast.models.memory import CountedState, State
from twgq_fast.models.parts import Temporal
from twgq_kernels import (
    Packing,
    TemporalCache,
    causal_attention,
    causal_attention_step,
    temporal_conv,
    temporal_conv_step,
)

HEADS = 4


class _Rings(TemporalCache, State):
    def tensors(self) -> dict[str, Tensor]:
        return {"ring": self.ring, "count": self.count}


class TemporalConv(Temporal):
    """A projection, then causal dilated convolutions with residuals (Eq. 2-4)."""

    mixed_precision = True

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__(spec, config)
        self.dilations = config.dilations
        layers, width = len(config.dilations), config.temporal_width
        self.project = Dense(spec.input_dim, width)
        self.conv_weight = uniform_parameter(layers, 3, width, width, fan_in=3 * width)
        self.conv_bias = uniform_parameter(layers, width, fan_in=3 * width)
        self.res_weight = uniform_parameter(layers, width, width, fan_in=width)
        self.res_bias = uniform_parameter(layers, width, fan_in=width)

    def forward(self, inputs: Tensor, packing: Packing) -> Tensor:
        u, position = self.project(inputs), packing.position
        return temporal_conv(u, position, *self._weights(), self.dilations, backend=self.backend)

    def new_state(self, slots: int, dtype: torch.dtype, device: torch.device) -> State:
        sizes = slots, self.spec.n_agents, self.project.out_features
        return _Rings(*sizes, self.dilations, dtype=dtype, device=device)

    def step(self, inputs: Tensor, slots: Tensor, state: State) -> Tensor:
        assert isinstance(state, _Rings)
        u = self.project(inputs)
        return temporal_conv_step(u, slots, state, *self._weights(), backend=self.backend)

    def _weights(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        return self.conv_weight, self.conv_bias, self.res_weight, self.res_bias


class TemporalGru(Temporal):
    """A projection, then a GRU."""

    mixed_precision = True

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__(spec, config)
        self.project = Dense(spec.input_dim, config.temporal_width)
        self.gru = Recurrence(config.temporal_width, config.temporal_width, config.backend)

    def forward(self, inputs: Tensor, packing: Packing) -> Tensor:
        return self.gru.unroll(self.project(inputs), packing.lengths)

    def new_state(self, slots: int, dtype: torch.dtype, device: torch.device) -> State:
        shape = slots, self.spec.n_agents, self.gru.hidden_size
        return State(hidden=torch.zeros(shape, device=device))

    def step(self, inputs: Tensor, slots: Tensor, state: State) -> Tensor:
        return self.gru.step(self.project(inputs), slots, state.hidden)


class TemporalAttention(Temporal):
    """A projection with sinusoidal positions, then causal self-attention with a residual."""

    mixed_precision = True
    rates: Tensor

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__(spec, config)
        width = config.temporal_width
        if width % HEADS:
            raise UserError(
                f"temporal_width is {width}, which {HEADS} attention heads cannot share"
            )
        self.project = Dense(spec.input_dim, width)
        self.to_qkv, self.output = Dense(width, 3 * width), Dense(width, width)
        # As in nn.MultiheadAttention.
        nn.init.xavier_uniform_(self.to_qkv.weight)
        nn.init.zeros_(self.to_qkv.bias)
        nn.init.zeros_(self.output.bias)
        rates = 10_000 ** -(torch.arange(0, width, 2) / width)
        self.register_buffer("rates", rates, persistent=False)

    def forward(self, inputs: Tensor, packing: Packing) -> Tensor:
        u = self._embed(inputs, packing.position)
        return u + self.output(causal_attention(self.to_qkv(u), packing, HEADS))

    def new_state(self, slots: int, dtype: torch.dtype, device: torch.device) -> State:
        shape = slots, self.spec.episode_limit, self.spec.n_agents, 2 * self.project.out_features
        count = torch.zeros(slots, dtype=torch.int64, device=device)
        return CountedState(past=torch.zeros(shape, dtype=dtype, device=device), count=count)

    def step(self, inputs: Tensor, slots: Tensor, state: State) -> Tensor:
        position = state.count.index_select(0, slots)
        state.count.index_copy_(0, slots, position + 1)
        u = self._embed(inputs, position)
        heard = causal_attention_step(self.to_qkv(u), slots, state.past, position, HEADS)
        return u + self.output(heard)

    def _embed(self, inputs: Tensor, position: Tensor) -> Tensor:
        angles = position[:, None, None] * self.rates
        code = torch.stack([angles.sin(), angles.cos()], -1).flatten(2)
        return self.project(inputs) + code.to(inputs.dtype)


class CurrentStep(Temporal):
    """One layer on the current input, with no history."""

    mixed_precision = True

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__(spec, config)
        self.project = Dense(spec.input_dim, config.temporal_width, relu=True)

    def forward(self, inputs: Tensor, packing: Packing) -> Tensor:
        return self.project(inputs)

    def step(self, inputs: Tensor, slots: Tensor, state: State) -> Tensor:
        return self.project(inputs)
