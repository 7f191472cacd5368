"""The GRU on a CPU: the input product hoisted out, and the time loop in csrc/gru."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from twgq_kernels import _gru
from twgq_kernels.dense import dense, weight_gradient

INSTRUCTION_SET = _gru.instruction_sets()[0]


def supports(x: Tensor, width: int) -> bool:
    return (
        x.is_cpu and x.dtype in (torch.float32, torch.bfloat16) and width % _gru.WIDTH_MULTIPLE == 0
    )


def _scan(
    lengths: Sequence[int],
    *,
    backward: bool,
    weight: Tensor,
    gates: Tensor,
    hidden: Tensor,
    saved: Tensor | None,
    previous: Tensor | None,
    bias: Tensor | None = None,
    state_gates: Tensor | None = None,
) -> None:
    """Run the kernel on contiguous tensors, which csrc/gru/scan.h describes."""
    _, agents, width = hidden.shape
    bf16, threads = gates.dtype == torch.bfloat16, torch.get_num_threads()
    tensors = weight, bias, gates, hidden, saved, previous, state_gates
    addresses = [0 if tensor is None else tensor.data_ptr() for tensor in tensors]
    _gru.scan(INSTRUCTION_SET, backward, lengths, agents, width, bf16, threads, *addresses)


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, gates: Tensor, weight: Tensor, bias: Tensor, lengths: Sequence[int], keep: bool
    ) -> Tensor:
        (steps, agents, _), width = gates.shape, weight.shape[1]
        weight = weight.contiguous()
        hidden = weight.new_empty(steps, agents, width)
        saved = gates.new_empty(steps * agents, 4 * width) if keep else None
        previous = gates.new_empty(steps * agents, width) if keep else None
        _scan(
            lengths,
            backward=False,
            weight=weight,
            bias=bias.contiguous(),
            gates=gates.contiguous(),
            hidden=hidden,
            saved=saved,
            previous=previous,
        )
        ctx.save_for_backward(weight, saved, previous)
        ctx.lengths = tuple(lengths)
        return hidden

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        weight, saved, previous = ctx.saved_tensors
        steps, agents, width = grad.shape
        gates = saved.new_empty(steps, agents, 3 * width)
        state_gates = saved.new_empty(steps * agents, 3 * width)
        _scan(
            ctx.lengths,
            backward=True,
            weight=weight,
            gates=gates,
            hidden=grad.contiguous(),
            saved=saved,
            previous=previous,
            state_gates=state_gates,
        )
        return gates, weight_gradient(previous, state_gates).T, state_gates.sum(0), None, None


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
    return _Scan.apply(gates, weight_hh, bias_hh, lengths, torch.is_grad_enabled())
