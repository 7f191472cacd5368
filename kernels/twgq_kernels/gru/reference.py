"""The GRU over packed episodes, one step at a time."""

from collections.abc import Sequence

import torch
from torch import Tensor


def gru_sequence(
    x: Tensor,
    lengths: Sequence[int],
    weight_ih: Tensor,
    weight_hh: Tensor,
    bias_ih: Tensor,
    bias_hh: Tensor,
) -> Tensor:
    """See `twgq_kernels.gru_sequence`."""
    states = []
    for episode in x.split(list(lengths)):
        h = x.new_zeros(x.shape[1], weight_hh.shape[1])
        for x_t in episode:
            x_r, x_z, x_n = (x_t @ weight_ih.T + bias_ih).chunk(3, dim=-1)
            h_r, h_z, h_n = (h @ weight_hh.T + bias_hh).chunk(3, dim=-1)
            r, z = torch.sigmoid(x_r + h_r), torch.sigmoid(x_z + h_z)
            h = (1 - z) * torch.tanh(x_n + r * h_n) + z * h
            states.append(h)
    return torch.stack(states)
