"""The graph convolution without Triton: the adjacency in stock PyTorch, then the layers."""

import torch
from torch import Tensor

from twgq_kernels import cpu
from twgq_kernels.dense import dense, ignores_autocast
from twgq_kernels.gcn import cpu_route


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
    join: bool,
) -> Tensor:
    """See `graph_conv`."""
    adjacency = _adjacency(edges, mask, sigmoid, low, high)
    if cpu.convolves(features):
        return cpu_route.layers(features, adjacency, weight, join)
    out = features
    for layer_weight in weight.unbind():
        out = dense(torch.bmm(adjacency, out), layer_weight, relu=True)
    return torch.cat([features, out], dim=-1) if join else out
