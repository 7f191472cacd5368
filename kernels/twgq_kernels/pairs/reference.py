"""The pairs' GRU, one reader at a time."""

import torch
from torch import Tensor

from twgq_kernels.gru.reference import gru_sequence


def forward(x: Tensor, readout: Tensor, *weights: Tensor, reverse: bool = False) -> Tensor:
    """See `pair_gru`."""
    steps, agents, _ = x.shape
    scores = x.new_zeros(steps, agents, agents)
    for i in range(agents):
        others = sorted(set(range(agents)) - {i}, reverse=reverse)
        pairs = torch.stack([torch.cat([x[:, i], x[:, j]], -1) for j in others])
        scores[:, i, others] = (gru_sequence(pairs, [len(others)], *weights) @ readout).T
    return scores
