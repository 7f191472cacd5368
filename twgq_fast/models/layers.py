"""Small pieces that the networks share."""

import torch
from torch import Tensor, nn

from twgq_kernels.dense import dense


class Dense(nn.Linear):
    """`nn.Linear` with a fused ReLU, computed in the dtype of its input."""

    def __init__(self, inputs: int, outputs: int, *, relu: bool = False) -> None:
        super().__init__(inputs, outputs)
        self.relu = relu

    def forward(self, x: Tensor) -> Tensor:
        return dense(x, self.weight.T, self.bias, relu=self.relu)


def uniform_parameter(*shape: int, fan_in: int) -> nn.Parameter:
    """PyTorch's default initialisation of linear and convolution layers."""
    return nn.Parameter(torch.empty(shape).uniform_(-(fan_in**-0.5), fan_in**-0.5))


def flatten_parameters(module: nn.Module) -> Tensor:
    """Make the parameters views of one vector and return it, so that one op can touch them all."""
    flat = nn.utils.parameters_to_vector(module.parameters()).detach()
    nn.utils.vector_to_parameters(flat, module.parameters())
    return flat
