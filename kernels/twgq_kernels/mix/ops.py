"""The mixing kernels as torch operators, for autograd and torch.compile.

Triton is imported by the first call, so that this module loads without it.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

_INPUTS = "Tensor q, Tensor w1, Tensor b1, Tensor w2"
torch.library.define("twgq::mix", f"({_INPUTS}) -> Tensor")
torch.library.define(
    "twgq::mix_backward", f"({_INPUTS}, Tensor grad_out) -> (Tensor, Tensor, Tensor, Tensor)"
)


def _forward_output(q: Tensor, *_: Tensor) -> Tensor:
    return q.new_empty(q.shape[0])


def _forward(q: Tensor, w1: Tensor, b1: Tensor, w2: Tensor) -> Tensor:
    from twgq_kernels.mix import triton_mix

    out = _forward_output(q)
    triton_mix.forward(q, w1, b1, w2, out)
    return out


def _backward_outputs(*inputs: Tensor) -> tuple[Tensor, ...]:
    return tuple(tensor.new_empty(tensor.shape) for tensor in inputs[:4])


def _backward(
    q: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, grad_out: Tensor
) -> tuple[Tensor, ...]:
    from twgq_kernels.mix import triton_mix

    grads = _backward_outputs(q, w1, b1, w2)
    triton_mix.backward(q, w1, b1, w2, grad_out, grads)
    return grads


def _save(ctx: Any, inputs: Sequence[Tensor], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


@once_differentiable
def _gradients(ctx: Any, grad_out: Tensor) -> tuple[Tensor, ...]:
    return tuple(torch.ops.twgq.mix_backward(*ctx.saved_tensors, grad_out))


torch.library.impl("twgq::mix", "default", _forward)
torch.library.register_fake("twgq::mix", _forward_output)
torch.library.register_autograd("twgq::mix", _gradients, setup_context=_save)
torch.library.impl("twgq::mix_backward", "default", _backward)
torch.library.register_fake("twgq::mix_backward", _backward_outputs)

forward = torch.ops.twgq.mix.default
