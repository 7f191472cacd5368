"""The pick's public function: check the arguments, then choose a backend."""

import torch
from torch import Tensor

from twgq_kernels.backend import Backend, uses_triton
from twgq_kernels.pick import cpu_route, ops, torch_route
from twgq_kernels.validate import check_operand, check_tensor


def pick_best(
    scores: Tensor, mask: Tensor, values: Tensor, *, backend: Backend | None = None
) -> Tensor:
    """Return `values` at the first largest of the `scores` that `mask` allows. No gradient.

    A forbidden score counts as −∞, so a row that allows nothing gives its first value. An allowed
    NaN counts as the largest, as in `torch.max`.

    Args:
        scores, values: [S, N, A] float32.
        mask: [S, N, A] bool.
        backend: None picks `default_backend(scores.device)`.

    Returns:
        [S, N] in float32.
    """
    check_operand("scores", scores, "[steps, agents, choices]")
    shape, device = scores.shape, scores.device
    check_tensor("scores", scores, shape, torch.float32, device)
    check_tensor("mask", mask, shape, torch.bool, device)
    check_tensor("values", values, shape, torch.float32, device)
    without_triton = cpu_route if cpu_route.supports(scores) else torch_route
    route = ops if uses_triton(backend, device) else without_triton
    return route.forward(scores.detach(), mask, values.detach())
