"""The pick in plain PyTorch, one choice at a time."""

import torch
from torch import Tensor


def forward(scores: Tensor, mask: Tensor, values: Tensor) -> Tensor:
    """See `pick_best`."""
    best, picked = torch.full_like(scores[..., 0], -torch.inf), values[..., 0]
    for score, allowed, value in zip(*(t.unbind(-1) for t in (scores, mask, values)), strict=True):
        better = allowed & ((score > best) | (score.isnan() & ~best.isnan()))
        best, picked = torch.where(better, score, best), torch.where(better, value, picked)
    return picked
