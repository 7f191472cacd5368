"""The mixing network's public function: check the arguments, then pick a backend."""

import torch
from torch import Tensor

from twgq_kernels.backend import Backend, uses_triton
from twgq_kernels.mix import cpu_route, ops, torch_route
from twgq_kernels.validate import (
    MAX_TRITON_WIDTH,
    check_operand,
    check_operand_dtype,
    check_tensor,
    check_triton_limit,
)


def monotonic_mix(
    q: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, *, backend: Backend | None = None
) -> Tensor:
    """Compute Σₘ elu(Σₙ q |w1| + b1) |w2| for each row, in float32.

    Args:
        q: [S, N] float32.
        w1, b1, w2: [S, N, M], [S, M] and [S, M]; each float32, bfloat16 or float16.
        backend: None picks `default_backend(w1.device)`.

    Returns:
        [S] in float32.
    """
    check_operand("w1", w1, "[rows, agents, width]")
    (rows, agents, width), device = w1.shape, w1.device
    check_tensor("q", q, (rows, agents), torch.float32, device)
    for name, tensor in (("b1", b1), ("w2", w2)):
        check_operand_dtype(name, tensor)
        check_tensor(name, tensor, (rows, width), tensor.dtype, device)
    if not uses_triton(backend, device):
        route = cpu_route if cpu_route.supports(w1, b1, w2) else torch_route
        return route.forward(q, w1, b1, w2)
    check_triton_limit("channels", width, MAX_TRITON_WIDTH)
    return ops.forward(q, w1, b1, w2)
