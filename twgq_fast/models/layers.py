"""Small pieces that the networks share."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from twgq_kernels import Backend, gru_sequence, gru_step
from twgq_kernels.dense import dense


class Dense(nn.Linear):
    """`nn.Linear` with a fused ReLU, computed in the dtype of its input."""

    def __init__(self, inputs: int, outputs: int, *, relu: bool = False) -> None:
        super().__init__(inputs, outputs)
        self.relu = relu

    def forward(self, x: Tensor) -> Tensor:
        return dense(x, self.weight.T, self.bias, relu=self.relu)


class Recurrence(nn.GRUCell):
    """A GRU of each agent's own, whose states are float32."""

    def __init__(self, inputs: int, width: int, backend: Backend | None) -> None:
        super().__init__(inputs, width)
        self.backend = backend

    def unroll(self, x: Tensor, lengths: Sequence[int] | Tensor) -> Tensor:
        """Packed episodes [S, N, I] -> [S, N, H]"""
        return gru_sequence(x, lengths, *self._weights(), backend=self.backend)

    def step(self, x: Tensor, slots: Tensor, states: Tensor) -> Tensor:
        """Advance `slots` [B] of `states` [slots, N, H] by `x` [B, N, I] -> [B, N, H]"""
        hidden = gru_step(x, states.index_select(0, slots), *self._weights())
        states.index_copy_(0, slots, hidden)
        return hidden

    def _weights(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        return self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh


def uniform_parameter(*shape: int, fan_in: int) -> nn.Parameter:
    """PyTorch's default initialisation of linear and convolution layers."""
    return nn.Parameter(torch.empty(shape).uniform_(-(fan_in**-0.5), fan_in**-0.5))


def flatten_parameters(module: nn.Module) -> Tensor:
    """Make the parameters views of one vector and return it, so that one op can touch them all."""
    flat = nn.utils.parameters_to_vector(module.parameters()).detach()
    nn.utils.vector_to_parameters(flat, module.parameters())
    return flat
