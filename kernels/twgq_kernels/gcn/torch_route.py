"""The weighted graph convolution in stock PyTorch."""

import torch
from torch import Tensor

from twgq_kernels.dense import dense, ignores_autocast


def _adjacency(
    edges: Tensor, mask: Tensor | None, sigmoid: bool, low: float, high: float
) -> Tensor:
    if sigmoid and mask is None and low <= 0 and high == 1:
        # The clip can only pin the diagonal, so the passes over the other entries are skipped.
        return edges.sigmoid().diagonal_scatter(edges.new_ones(edges.shape[:2]), dim1=1, dim2=2)
    # In 16 bits, 1 + w rounds onto the bound, and the clip would let a gradient through.
    weights = edges.float().sigmoid() if sigmoid else edges.float()
    if mask is not None:
        weights = weights * mask
    loops = torch.eye(edges.shape[1], device=edges.device)
    return (weights + loops).clamp(low, high).to(edges.dtype)


@ignores_autocast
def forward(
    features: Tensor,
    edges: Tensor,
    weight: Tensor,
    mask: Tensor | None,
    sigmoid: bool,
    low: float,
    high: float,
) -> Tensor:
    """See `graph_conv`."""
    adjacency = _adjacency(edges, mask, sigmoid, low, high)
    for layer_weight in weight.unbind():
        features = dense(torch.bmm(adjacency, features), layer_weight, relu=True)
    return features
