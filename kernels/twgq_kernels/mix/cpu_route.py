"""The mixing network on a CPU, by csrc/cpu/mix.h."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from twgq_kernels import cpu


def supports(w1: Tensor, b1: Tensor, w2: Tensor) -> bool:
    return cpu.kernels_for(w1) is not None and w1.dtype == b1.dtype == w2.dtype


def _forward(q: Tensor, w1: Tensor, b1: Tensor, w2: Tensor) -> Tensor:
    out = q.new_empty(len(q))
    cpu.KERNELS[w1.dtype].mix(q, w1, b1, w2, out, torch.get_num_threads())
    return out


class _Mix(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        ctx.save_for_backward(*inputs)
        return _forward(*inputs)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, ...]:
        inputs = ctx.saved_tensors
        grads = tuple(tensor.new_empty(tensor.shape) for tensor in inputs)
        cpu.KERNELS[inputs[1].dtype].mix_backward(*inputs, grad, *grads, torch.get_num_threads())
        return grads


def forward(*inputs: Tensor) -> Tensor:
    """See `monotonic_mix`."""
    run = _Mix.apply if cpu.needs_gradient(*inputs) else _forward
    return run(*map(cpu.as_rows, inputs))
