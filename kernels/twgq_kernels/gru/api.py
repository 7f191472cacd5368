"""The GRU's public functions: check the arguments, then pick a route."""

from collections.abc import Sequence

import torch
from torch import Tensor

from twgq_kernels.backend import Backend, uses_triton
from twgq_kernels.cpu import needs_gradient
from twgq_kernels.dense import ignores_autocast
from twgq_kernels.gru import cpu_scan, ops, torch_route
from twgq_kernels.packing import host_lengths
from twgq_kernels.validate import MAX_TRITON_WIDTH, check_operand, check_tensor, check_triton_limit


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
    weights = weight_ih, weight_hh, bias_ih, bias_hh
    steps, width = len(x), checked_width(x.shape[2], x.device, *weights)
    if isinstance(lengths, Tensor):
        check_tensor("lengths", lengths, (max(lengths.numel(), 1),), torch.int64, x.device)
    if not uses_triton(backend, x.device):
        route = cpu_scan if cpu_scan.supports(x, width) else torch_route
        return route.forward(x, host_lengths(lengths, steps), *weights)
    check_triton_limit("channels", width, MAX_TRITON_WIDTH)
    if not isinstance(lengths, Tensor):
        lengths = torch.tensor(host_lengths(lengths, steps)).to(x.device, non_blocking=True)
    return ops.forward(x, lengths, *weights, needs_gradient(x, *weights))[0]


@ignores_autocast
@torch.no_grad()
def gru_step(x: Tensor, state: Tensor, *weights: Tensor) -> Tensor:
    """Advance float32 `state` [B, N, H] by a step `x` [B, N, I] of `gru_sequence`. No gradient."""
    check_operand("x", x, "[batch, agents, inputs]")
    width = checked_width(x.shape[2], x.device, *weights)
    check_tensor("state", state, (*x.shape[:2], width), torch.float32, x.device)
    if cpu_scan.supports(x, width):
        return cpu_scan.step(x, state, *weights)
    return torch.gru_cell(x.flatten(0, 1).float(), state.flatten(0, 1), *weights).view(state.shape)


def checked_width(inputs: int, device: torch.device, *weights: Tensor) -> int:
    """The width of a GRU with these four `weights`."""
    weight_ih, weight_hh, bias_ih, bias_hh = weights
    width = weight_hh.shape[-1]
    check_tensor("weight_ih", weight_ih, (3 * width, inputs), torch.float32, device)
    check_tensor("weight_hh", weight_hh, (3 * width, width), torch.float32, device)
    check_tensor("bias_ih", bias_ih, (3 * width,), torch.float32, device)
    check_tensor("bias_hh", bias_hh, (3 * width,), torch.float32, device)
    return width
