"""The graph convolution in plain PyTorch, in whatever float dtype its arguments share."""

from collections.abc import Callable

import torch
from torch import Tensor


def forward(
    features: Tensor,
    edges: Tensor,
    weight: Tensor,
    mask: Tensor | None = None,
    sigmoid: bool = False,
    low: float = 0.0,
    high: float = 1.0,
    relu: Callable[[Tensor], Tensor] = torch.relu,
) -> Tensor:
    """Map features [S, N, C] and edges [S, N, N] to [S, N, C]. Arguments as for `graph_conv`."""
    strength = torch.sigmoid(edges) if sigmoid else edges
    if mask is not None:
        strength = strength * mask
    self_loops = torch.eye(edges.shape[-1], dtype=edges.dtype, device=edges.device)
    adjacency = torch.clamp(strength + self_loops, low, high)
    for layer_weight in weight:
        features = relu(adjacency @ features @ layer_weight)
    return features
