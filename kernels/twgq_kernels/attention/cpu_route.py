"""Attention on a CPU, by csrc/cpu/attention.h."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from twgq_kernels import cpu

Settings = tuple[Sequence[int], int, float, Tensor | None]  # lengths, heads, scale and bias


def thirds(parts: Sequence[Tensor]) -> Sequence[Tensor]:
    """q, k and v, which may have come side by side."""
    return parts[0].chunk(3, -1) if len(parts) == 1 else parts


def _forward(settings: Settings, gate: Tensor | None, *parts: Tensor) -> Tensor:
    q, k, v = thirds(parts)
    out = q.new_empty(q.shape)
    cpu.KERNELS[q.dtype].attention(q, k, v, *settings, gate, out, torch.get_num_threads())
    return out


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, settings: Settings, gate: Tensor | None, *parts: Tensor) -> Tensor:
        ctx.settings = settings
        ctx.save_for_backward(gate, *parts)
        return _forward(settings, gate, *parts)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        gate, *parts = ctx.saved_tensors
        d_gate = None if gate is None else gate.new_empty(gate.shape)
        d_parts = [part.new_empty(part.shape) for part in parts]
        cpu.KERNELS[grad.dtype].attention_backward(
            *thirds(parts), *ctx.settings, gate, cpu.as_rows(grad),
            *thirds(d_parts), d_gate, torch.get_num_threads(),
        )  # fmt: skip
        return None, d_gate, *d_parts


def forward(
    parts: Sequence[Tensor],
    heads: int,
    scale: float,
    *,
    lengths: Sequence[int] = (),
    mask: Tensor | None = None,
    gate: Tensor | None = None,
) -> Tensor:
    """`causal_attention` if there are `lengths`, or else `team_attention`."""
    bias = None
    if mask is not None:  # 1 − 1 / 1 and 1 − 1 / 0, which is quicker than a selection
        bias = mask.contiguous().view(torch.uint8).to(parts[0].dtype).reciprocal_().neg_().add_(1)
    run = _Attention.apply if cpu.needs_gradient(gate, *parts) else _forward
    gate = None if gate is None else cpu.as_rows(gate)
    return run((lengths, heads, scale, bias), gate, *map(cpu.as_rows, parts))


def step(q: Tensor, past: Tensor, slots: Tensor, lengths: Tensor, heads: int) -> Tensor:
    """As the PyTorch route's."""
    out, scale = q.new_empty(q.shape), (q.shape[2] // heads) ** -0.5
    cpu.KERNELS[q.dtype].attention_step(
        cpu.as_rows(q), *past.chunk(2, -1), slots.tolist(), lengths.tolist(), heads, scale,
        out, torch.get_num_threads(),
    )  # fmt: skip
    return out
