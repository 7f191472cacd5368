"""The mixing network in plain PyTorch, in whatever float dtype its arguments share."""

import torch.nn.functional as F
from torch import Tensor


def forward(q: Tensor, w1: Tensor, b1: Tensor, w2: Tensor) -> Tensor:
    """See `monotonic_mix`."""
    hidden = F.elu((q[..., None] * w1.abs()).sum(1) + b1)
    return (hidden * w2.abs()).sum(-1)
