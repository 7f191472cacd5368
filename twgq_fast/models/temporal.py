"""The temporal module, which turns an agent's history into features for its edge weights."""

import torch
from torch import Tensor, nn

from twgq_fast.models.layers import Dense, uniform_parameter
from twgq_kernels import Backend, TemporalCache, temporal_conv, temporal_conv_step


class TemporalConv(nn.Module):
    """A projection, then causal dilated convolutions with residuals (Eq. 2-4)."""

    def __init__(
        self, inputs: int, width: int, dilations: tuple[int, ...], backend: Backend | None
    ) -> None:
        super().__init__()
        layers = len(dilations)
        self.dilations, self.backend = dilations, backend
        self.project = Dense(inputs, width)
        self.conv_weight = uniform_parameter(layers, 3, width, width, fan_in=3 * width)
        self.conv_bias = uniform_parameter(layers, width, fan_in=3 * width)
        self.res_weight = uniform_parameter(layers, width, width, fan_in=width)
        self.res_bias = uniform_parameter(layers, width, fan_in=width)

    def forward(self, inputs: Tensor, position: Tensor) -> Tensor:
        """[S, N, I] at each step's `position` [S] in its episode -> [S, N, C]"""
        u = self.project(inputs)
        return temporal_conv(u, position, *self._weights(), self.dilations, backend=self.backend)

    def step(self, inputs: Tensor, slots: Tensor, cache: TemporalCache) -> Tensor:
        """[B, N, I] for `slots` [B] -> [B, N, C]"""
        u = self.project(inputs)
        return temporal_conv_step(u, slots, cache, *self._weights(), backend=self.backend)

    def new_cache(self, slots: int, agents: int, dtype: torch.dtype) -> TemporalCache:
        width, device = self.project.out_features, self.conv_weight.device
        return TemporalCache(slots, agents, width, self.dilations, dtype=dtype, device=device)

    def _weights(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        return self.conv_weight, self.conv_bias, self.res_weight, self.res_bias
