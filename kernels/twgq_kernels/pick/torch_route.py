"""The pick through PyTorch's own reduction."""

import torch
from torch import Tensor


def forward(scores: Tensor, mask: Tensor, values: Tensor) -> Tensor:
    """See `pick_best`."""
    best = torch.where(mask, scores, -torch.inf).max(-1, keepdim=True).indices
    return values.gather(-1, best)[..., 0]
