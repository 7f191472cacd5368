"""The pairs' GRU on a CPU, by csrc/cpu/pair_gru.h. A pair's input product is two agents' sum."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from twgq_kernels import cpu
from twgq_kernels.dense import dense


def _scan(shares: Tensor, weight: Tensor, bias: Tensor, readout: Tensor, reverse: bool) -> Tensor:
    out = weight.new_zeros(*shares.shape[:2], shares.shape[1])
    kernels, threads = cpu.KERNELS[shares.dtype], torch.get_num_threads()
    kernels.pair_gru(shares, weight, bias, readout, reverse, out, threads)
    return out


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        ctx.save_for_backward(*inputs[:-1])
        ctx.reverse = inputs[-1]
        return _scan(*inputs)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        shares, weight, _, readout = inputs = ctx.saved_tensors
        d_shares, d_readout = shares.new_empty(shares.shape), torch.zeros_like(readout)
        d_layer = weight.new_empty((weight.shape[1] + 1, len(weight)))
        cpu.KERNELS[shares.dtype].pair_gru_backward(
            *inputs, ctx.reverse, cpu.as_rows(grad),
            d_shares, d_layer, d_readout, torch.get_num_threads(),
        )  # fmt: skip
        return d_shares, d_layer[:-1].T, d_layer[-1], d_readout, None


def forward(x: Tensor, readout: Tensor, *weights: Tensor, reverse: bool) -> Tensor:
    """See `pair_gru`."""
    weight_ih, weight_hh, bias_ih, bias_hh = weights
    shares = dense(x, torch.cat(weight_ih.chunk(2, 1)).T, F.pad(bias_ih, (0, len(bias_ih))))
    inputs = shares, weight_hh.contiguous(), bias_hh.contiguous(), readout.contiguous()
    return _Scan.apply(*inputs, reverse) if cpu.needs_gradient(*inputs) else _scan(*inputs, reverse)
