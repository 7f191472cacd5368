"""The temporal kernels as torch operators, for autograd and torch.compile.

Triton is imported by the first call, so that this module loads without it. Operators are defined
directly, since `torch.library.custom_op` adds layers of Python to every call.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

torch.library.define(
    "twgq::tcn_sequence",
    "(Tensor x, Tensor position, Tensor conv_weight, Tensor conv_bias, Tensor res_weight,"
    " Tensor res_bias, int[] dilations) -> (Tensor out, Tensor between, Tensor hidden)",
)
torch.library.define(
    "twgq::tcn_sequence_backward",
    "(Tensor grad_out, Tensor x, Tensor position, Tensor conv_weight, Tensor res_weight,"
    " Tensor between, Tensor hidden, int[] dilations) -> (Tensor grad_x, Tensor grad_weights)",
)
torch.library.define(
    "twgq::tcn_step",
    "(Tensor x, Tensor slots, Tensor(a!) ring, Tensor(b!) count, Tensor conv_weight,"
    " Tensor conv_bias, Tensor res_weight, Tensor res_bias, int[] dilations) -> Tensor",
)


def _sequence_outputs(
    x: Tensor, position: Tensor, conv_weight: Tensor, *_: Any
) -> tuple[Tensor, Tensor, Tensor]:
    layers = conv_weight.shape[0]
    return x.new_empty(x.shape), x.new_empty(layers - 1, *x.shape), x.new_empty(layers, *x.shape)


def _sequence(x: Tensor, position: Tensor, *rest: Any) -> tuple[Tensor, Tensor, Tensor]:
    from twgq_kernels.tcn import triton_sequence

    *weights, dilations = rest
    outputs = _sequence_outputs(x, position, *weights)
    triton_sequence.forward(x, position, weights, dilations, *outputs)
    return outputs


def _backward_outputs(
    grad_out: Tensor, x: Tensor, position: Tensor, conv_weight: Tensor, *_: Any
) -> tuple[Tensor, Tensor]:
    layers, _taps, width, _outs = conv_weight.shape
    return x.new_empty(x.shape), conv_weight.new_empty(layers * (4 * width + 2) * width)


def _backward(*args: Any) -> tuple[Tensor, Tensor]:
    from twgq_kernels.tcn import triton_sequence

    return triton_sequence.backward(*args)


def _step_output(x: Tensor, *_: Any) -> Tensor:
    return x.new_empty(x.shape)


def _step(x: Tensor, slots: Tensor, ring: Tensor, count: Tensor, *rest: Any) -> Tensor:
    from twgq_kernels.tcn import triton_step

    *weights, dilations = rest
    return triton_step.step(x, slots, ring, count, weights, dilations)


def _save(ctx: Any, inputs: Sequence[Any], output: Sequence[Tensor]) -> None:
    x, position, conv_weight, _, res_weight, _, ctx.dilations = inputs
    ctx.save_for_backward(x, position, conv_weight, res_weight, *output[1:])
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)  # Or autograd would launch a fill for each saved output.


@once_differentiable
def _gradients(ctx: Any, grad_out: Tensor | None, *_: None) -> tuple[Tensor | None, ...]:
    if grad_out is None:
        return (None,) * 7
    saved = ctx.saved_tensors
    grad_x, flat = torch.ops.twgq.tcn_sequence_backward(grad_out, *saved, ctx.dilations)
    layers, width = len(ctx.dilations), grad_x.shape[2]
    conv_weight, res_weight, conv_bias, res_bias = flat.view(-1, width).split(
        [3 * layers * width, layers * width, layers, layers]
    )
    conv_weight = conv_weight.view(layers, 3, width, width)
    res_weight = res_weight.view(layers, width, width)
    return grad_x, None, conv_weight, conv_bias, res_weight, res_bias, None


torch.library.impl("twgq::tcn_sequence", "default", _sequence)
torch.library.register_fake("twgq::tcn_sequence", _sequence_outputs)
torch.library.register_autograd("twgq::tcn_sequence", _gradients, setup_context=_save)
torch.library.impl("twgq::tcn_sequence_backward", "default", _backward)
torch.library.register_fake("twgq::tcn_sequence_backward", _backward_outputs)
torch.library.impl("twgq::tcn_step", "default", _step)
torch.library.register_fake("twgq::tcn_step", _step_output)

sequence = torch.ops.twgq.tcn_sequence.default
step = torch.ops.twgq.tcn_step.default
