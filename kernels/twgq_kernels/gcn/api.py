"""The graph convolution's public function: check the arguments, then pick a backend."""

import torch
from torch import Tensor

from twgq_kernels.backend import Backend, uses_triton
from twgq_kernels.gcn import ops, torch_route
from twgq_kernels.validate import (
    MAX_TRITON_WIDTH,
    check_operand,
    check_tensor,
    check_triton_limit,
)

MAX_TRITON_AGENTS = 128


def graph_conv(
    features: Tensor,
    edges: Tensor,
    weight: Tensor,
    *,
    mask: Tensor | None = None,
    sigmoid: bool = False,
    low: float = 0.0,
    high: float = 1.0,
    join: bool = False,
    backend: Backend | None = None,
) -> Tensor:
    """Apply H = relu(A H W) once per layer, where A = clamp(edges * mask + I, low, high).

    Args:
        features: [S, N, C], S teams of N agents; float32, bfloat16 or float16.
        edges: [S, N, N] in the same dtype. Entry (i, j) weighs what agent i takes from agent j.
        weight: [J, C, C] float32, as (layer, in, out).
        mask: [S, N, N] bool, False where there is no edge. Self-loops are added after it.
        sigmoid: whether `edges` holds logits.
        low, high: the clip's bounds. The gradient on a bound is the installed `torch.clamp`'s.
        join: whether to return `features` and the result side by side, which a CPU does for free.
        backend: None picks `default_backend(features.device)`.

    Returns:
        [S, N, C], or with `join` [S, N, 2C], in the dtype of `features`.
    """
    check_operand("features", features, "[teams, agents, width]")
    (teams, agents, width), device = features.shape, features.device
    check_tensor("edges", edges, (teams, agents, agents), features.dtype, device)
    if mask is not None:
        check_tensor("mask", mask, (teams, agents, agents), torch.bool, device)
    if weight.dim() != 3 or weight.shape[0] == 0:
        raise ValueError(f"weight must have shape [layers, in, out], got {list(weight.shape)}")
    check_tensor("weight", weight, (weight.shape[0], width, width), torch.float32, device)
    if not low <= high:
        raise ValueError(f"low must not exceed high, got low={low} and high={high}")
    if not uses_triton(backend, device):
        return torch_route.forward(features, edges, weight, mask, sigmoid, low, high, join)
    check_triton_limit("channels", width, MAX_TRITON_WIDTH)
    check_triton_limit("agents", agents, MAX_TRITON_AGENTS)
    out = ops.forward(features, edges, weight, mask, sigmoid, low, high)[0]
    return torch.cat([features, out], dim=-1) if join else out
