"""The GRU on a CPU: the input product hoisted out, and the time loop in csrc/cpu/gru.h."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from twgq_kernels import cpu
from twgq_kernels.dense import dense


def supports(x: Tensor, width: int) -> bool:
    return cpu.kernels_for(x) is not None and width % cpu.WIDTH_MULTIPLE == 0


def _scan(
    gates: Tensor,
    lengths: Sequence[int],
    weight: Tensor,
    bias: Tensor,
    *,
    initial: Tensor | None = None,
    saved: Tensor | None = None,
) -> Tensor:
    out = weight.new_empty((*gates.shape[:2], weight.shape[1]))
    weight, bias, threads = weight.contiguous(), bias.contiguous(), torch.get_num_threads()
    cpu.KERNELS[gates.dtype].gru(gates, lengths, weight, bias, initial, saved, out, threads)
    return out


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, gates: Tensor, lengths: Sequence[int], weight: Tensor, bias: Tensor
    ) -> Tensor:
        saved = gates.new_empty((*gates.shape[:2], 5 * weight.shape[1]))
        ctx.save_for_backward(weight.contiguous(), saved)
        ctx.lengths = tuple(lengths)
        return _scan(gates, lengths, weight, bias, saved=saved)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        weight, saved = ctx.saved_tensors
        steps, agents, width = grad.shape
        d_gates = saved.new_empty((steps, agents, 3 * width))
        d_layer = weight.new_empty((width + 1, 3 * width))
        cpu.KERNELS[saved.dtype].gru_backward(
            ctx.lengths, weight, saved, cpu.as_rows(grad), d_gates, d_layer, torch.get_num_threads()
        )
        return d_gates, None, d_layer[:-1].T, d_layer[-1]


def forward(
    x: Tensor,
    lengths: Sequence[int],
    weight_ih: Tensor,
    weight_hh: Tensor,
    bias_ih: Tensor,
    bias_hh: Tensor,
) -> Tensor:
    """See `gru_sequence`."""
    gates = dense(x, weight_ih.T, bias_ih)
    run = _Scan.apply if cpu.needs_gradient(gates, weight_hh, bias_hh) else _scan
    return run(gates, lengths, weight_hh, bias_hh)


def step(
    x: Tensor, state: Tensor, weight_ih: Tensor, weight_hh: Tensor, bias_ih: Tensor, bias_hh: Tensor
) -> Tensor:
    """See `gru_step`. All the teams' agents count as one episode of one step."""
    gates = dense(x, weight_ih.T, bias_ih).view(1, -1, weight_hh.shape[0])
    return _scan(gates, [1], weight_hh, bias_hh, initial=cpu.as_rows(state)).view(state.shape)
