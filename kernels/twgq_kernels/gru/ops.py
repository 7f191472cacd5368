"""The GRU's kernels as torch operators, for autograd and torch.compile.

Triton is imported by the first call, so that this module loads without it.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

_INPUTS = "Tensor x, Tensor lengths, Tensor weight_ih, Tensor weight_hh"
torch.library.define(
    "twgq::gru",
    f"({_INPUTS}, Tensor bias_ih, Tensor bias_hh, bool keep) -> (Tensor out, Tensor saved)",
)
torch.library.define(
    "twgq::gru_backward",
    f"({_INPUTS}, Tensor saved, Tensor grad_out) -> (Tensor grad_x, Tensor grad_weights)",
)


def _product(rows: Tensor, weight: Tensor) -> Tensor:
    """`rows` @ `weight` in the dtype of `rows`. Autocast leaves a call with `out` alone."""
    out = rows.new_empty(len(rows), weight.shape[1])
    return torch.mm(rows, weight.to(rows.dtype), out=out)


def _forward_outputs(
    x: Tensor, lengths: Tensor, weight_ih: Tensor, weight_hh: Tensor, *rest: Any
) -> tuple[Tensor, Tensor]:
    (steps, agents, _), width, keep = x.shape, weight_hh.shape[1], rest[-1]
    saved = x.new_empty(steps * agents if keep else 0, 5 * width)
    return weight_hh.new_empty(steps, agents, width), saved


def _forward(x: Tensor, lengths: Tensor, weight_ih: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    from twgq_kernels.gru import triton_scan

    weight_hh, bias_ih, bias_hh, _ = rest
    out, saved = _forward_outputs(x, lengths, weight_ih, *rest)
    gates = _product(x.flatten(0, 1), weight_ih.T)
    with torch.cuda.device_of(x):
        triton_scan.forward(gates, lengths, weight_hh, bias_ih, bias_hh, out, saved)
    return out, saved


def _backward_outputs(
    x: Tensor, lengths: Tensor, weight_ih: Tensor, weight_hh: Tensor, *_: Tensor
) -> tuple[Tensor, Tensor]:
    size = weight_ih.numel() + weight_hh.numel() + 2 * weight_hh.shape[0]
    return x.new_empty(x.shape), weight_hh.new_empty(size)


def _backward(
    x: Tensor,
    lengths: Tensor,
    weight_ih: Tensor,
    weight_hh: Tensor,
    saved: Tensor,
    grad_out: Tensor,
) -> tuple[Tensor, Tensor]:
    from twgq_kernels.gru import triton_scan, triton_sums

    with torch.cuda.device_of(x):
        grad_gates = triton_scan.backward(grad_out, saved, lengths, weight_hh)
        grad_weights = triton_sums.weight_gradients(x, saved, grad_gates)
    return _product(grad_gates[:, : len(weight_ih)], weight_ih).view(x.shape), grad_weights


def _save(ctx: Any, inputs: Sequence[Any], output: Sequence[Tensor]) -> None:
    if not inputs[-1]:
        raise ValueError("twgq::gru needs keep=True to have gradients")
    ctx.save_for_backward(*inputs[:4], output[1])
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)  # Or autograd would launch a fill for the saved output.


@once_differentiable
def _gradients(ctx: Any, grad_out: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
    if grad_out is None:
        return (None,) * 7
    x, lengths, weight_ih, weight_hh, saved = ctx.saved_tensors
    grad_x, flat = torch.ops.twgq.gru_backward(x, lengths, weight_ih, weight_hh, saved, grad_out)
    gates = weight_hh.shape[0]
    ih, hh, *biases = flat.split([weight_ih.numel(), weight_hh.numel(), gates, gates])
    return grad_x, None, ih.view(weight_ih.shape), hh.view(weight_hh.shape), *biases, None


torch.library.impl("twgq::gru", "default", _forward)
torch.library.register_fake("twgq::gru", _forward_outputs)
torch.library.register_autograd("twgq::gru", _gradients, setup_context=_save)
torch.library.impl("twgq::gru_backward", "default", _backward)
torch.library.register_fake("twgq::gru_backward", _backward_outputs)

forward = torch.ops.twgq.gru.default
