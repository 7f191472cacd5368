"""The graph kernels as torch operators, for autograd and torch.compile.

Triton is imported by the first call, so that this module loads without it.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

_INPUTS = (
    "Tensor features, Tensor edges, Tensor weight, Tensor? mask, bool sigmoid, float low,"
    " float high"
)
_OUTPUTS = "Tensor out, Tensor between, Tensor messages"
torch.library.define("twgq::gcn", f"({_INPUTS}) -> ({_OUTPUTS})")
torch.library.define(
    "twgq::gcn_backward", f"(Tensor grad_out, {_OUTPUTS}, {_INPUTS}) -> (Tensor, Tensor, Tensor)"
)


def _forward_outputs(
    features: Tensor, edges: Tensor, weight: Tensor, *_: Any
) -> tuple[Tensor, Tensor, Tensor]:
    empty, shape, layers = features.new_empty, features.shape, weight.shape[0]
    return empty(shape), empty(layers - 1, *shape), empty(layers, *shape)


def _forward(*inputs: Any) -> tuple[Tensor, Tensor, Tensor]:
    from twgq_kernels.gcn import triton_graph

    outputs = _forward_outputs(*inputs)
    triton_graph.forward(*outputs, *inputs)
    return outputs


def _backward_outputs(
    grad_out: Tensor, out: Tensor, between: Tensor, messages: Tensor, *inputs: Any
) -> tuple[Tensor, ...]:
    return tuple(tensor.new_empty(tensor.shape) for tensor in inputs[:3])


def _backward(*args: Any) -> tuple[Tensor, Tensor, Tensor]:
    from twgq_kernels.gcn import triton_graph

    return triton_graph.backward(*args)


def _save(ctx: Any, inputs: Sequence[Any], output: Sequence[Tensor]) -> None:
    features, edges, weight, mask, *ctx.options = inputs
    ctx.save_for_backward(*output, features, edges, weight, mask)
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)  # Or autograd would launch a fill for each saved output.


@once_differentiable
def _gradients(ctx: Any, grad_out: Tensor | None, *_: None) -> tuple[Tensor | None, ...]:
    if grad_out is None:
        return (None,) * 7
    grads = torch.ops.twgq.gcn_backward(grad_out, *ctx.saved_tensors, *ctx.options)
    return *grads, None, None, None, None


torch.library.impl("twgq::gcn", "default", _forward)
torch.library.register_fake("twgq::gcn", _forward_outputs)
torch.library.register_autograd("twgq::gcn", _gradients, setup_context=_save)
torch.library.impl("twgq::gcn_backward", "default", _backward)
torch.library.register_fake("twgq::gcn_backward", _backward_outputs)

forward = torch.ops.twgq.gcn.default
