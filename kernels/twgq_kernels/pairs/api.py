"""The public function of the pairs' GRU: check the arguments, then pick a route."""

import torch
from torch import Tensor

from twgq_kernels.backend import Backend, uses_triton
from twgq_kernels.dense import ignores_autocast
from twgq_kernels.gru import cpu_scan
from twgq_kernels.gru.api import checked_width
from twgq_kernels.pairs import cpu_route, scan_route
from twgq_kernels.validate import check_operand, check_tensor


@ignores_autocast
def pair_gru(
    x: Tensor,
    readout: Tensor,
    *weights: Tensor,
    reverse: bool = False,
    backend: Backend | None = None,
) -> Tensor:
    """For each agent i, run a GRU over [xᵢ, xⱼ] for the other agents j, and score each state.

    Args:
        x: [S, N, C], S teams of at least two agents.
        readout: [H] float32. A score is a state's product with it.
        weights: as for `gru_sequence`, with inputs of 2C.
        reverse: whether j counts down.
        backend: None picks `default_backend(x.device)`.

    Returns:
        The scores [S, N, N] by (i, j) in float32, with zeros on the diagonal.
    """
    check_operand("x", x, "[teams, agents, width]")
    if x.shape[1] < 2:
        raise ValueError("x must have at least two agents")
    width = checked_width(2 * x.shape[2], x.device, *weights)
    check_tensor("readout", readout, (width,), torch.float32, x.device)
    if not uses_triton(backend, x.device) and cpu_scan.supports(x, width):
        return cpu_route.forward(x, readout, *weights, reverse=reverse)
    return scan_route.forward(x, readout, *weights, reverse=reverse, backend=backend)
