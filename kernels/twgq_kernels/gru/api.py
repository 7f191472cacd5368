"""The GRU's public function: check the arguments, then pick a route."""

from collections.abc import Sequence

import torch
from torch import Tensor

from twgq_kernels.backend import Backend
from twgq_kernels.dense import ignores_autocast
from twgq_kernels.gru import cpu_scan, torch_route
from twgq_kernels.validate import check_operand, check_tensor


@ignores_autocast
def gru_sequence(
    x: Tensor,
    lengths: Sequence[int] | Tensor,
    weight_ih: Tensor,
    weight_hh: Tensor,
    bias_ih: Tensor,
    bias_hh: Tensor,
    *,
    backend: Backend | None = None,
) -> Tensor:
    """Run a GRU over packed episodes, each from a zero state.

    Args:
        x: [S, N, I], S steps of N agents, episode after episode.
        lengths: each episode's steps, adding up to S. As an int64 tensor [E] on the device of `x`
            it may hold zeros, and the Triton kernels use it without waiting to check it.
        weight_ih, weight_hh, bias_ih, bias_hh: float32, laid out as in `torch.nn.GRU`.
        backend: None picks `default_backend(x.device)`.

    Returns:
        The states [S, N, H], in float32 whatever the dtype of `x`.
    """
    check_operand("x", x, "[steps, agents, inputs]")
    steps, _, inputs = x.shape
    width = weight_hh.shape[-1]
    if isinstance(lengths, Tensor):
        check_tensor("lengths", lengths, (lengths.numel(),), torch.int64, x.device)
        lengths = [length for length in lengths.tolist() if length]
    if not lengths or min(lengths) < 1 or sum(lengths) != steps:
        raise ValueError(f"lengths must be positive and add up to {steps}, got {list(lengths)}")
    check_tensor("weight_ih", weight_ih, (3 * width, inputs), torch.float32, x.device)
    check_tensor("weight_hh", weight_hh, (3 * width, width), torch.float32, x.device)
    check_tensor("bias_ih", bias_ih, (3 * width,), torch.float32, x.device)
    check_tensor("bias_hh", bias_hh, (3 * width,), torch.float32, x.device)
    route = cpu_scan if cpu_scan.supports(x, width) else torch_route
    return route.forward(x, lengths, weight_ih, weight_hh, bias_ih, bias_hh)
