"""Keeping the learning targets in bounds, whatever the size of an environment's rewards."""

import torch
from torch import Tensor


def normalized(reward: Tensor, value: Tensor, seen: Tensor, gamma: float) -> tuple[Tensor, Tensor]:
    """`reward` [S] over the largest seen, and `value` [S] within what such rewards can add up to.

    `seen` [2] is the lowest and highest reward so far, and is updated. Where no episode has an
    ending to anchor them, QMIX's overestimates otherwise feed on each other without bound.
    """
    seen[0].clamp_(max=reward.min())
    seen[1].clamp_(min=reward.max())
    size = seen.abs().max().clamp(min=torch.finfo(seen.dtype).tiny)
    if gamma < 1:
        value = value.clamp(*(seen / size / (1 - gamma)))
    return reward / size, value
