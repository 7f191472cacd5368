"""Matrix products with their bias and ReLU, by the fastest route on each device."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from twgq_kernels import cpu
from twgq_kernels.validate import check_tensor


def fast_bf16(device: torch.device) -> bool:
    """Whether `device` multiplies bfloat16 matrices in hardware."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return device.type == "cpu" and cpu.FAST_BF16


def ignores_autocast[**P](route: Callable[P, Tensor]) -> Callable[P, Tensor]:
    """Make a route compute in the dtype of its first argument, as the Triton kernels do."""
    name = next(iter(signature(route).parameters))

    @wraps(route)
    def run(*args: P.args, **kwargs: P.kwargs) -> Tensor:
        first = args[0] if args else kwargs[name]
        assert isinstance(first, Tensor)
        device = first.device.type
        if not torch.is_autocast_enabled(device):
            return route(*args, **kwargs)
        with torch.autocast(device, enabled=False):
            return route(*args, **kwargs)

    return run


def product(x: Tensor, weight: Tensor, bias: Tensor | None = None, *, relu: bool = False) -> Tensor:
    """`x` [R, I] @ `weight` [I, O] + `bias` [O] in stock PyTorch. All have one dtype."""
    out = x @ weight if bias is None else torch.addmm(bias, x, weight)
    return out.relu_() if relu else out


def _forward(
    kernels: ModuleType, x: Tensor, weight: Tensor, bias: Tensor | None, relu: bool
) -> Tensor:
    out = x.new_empty((*x.shape[:-1], weight.shape[1]))
    kernels.dense(x, weight, bias, relu, out, torch.get_num_threads())
    return out


class _Dense(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, kernels: ModuleType, x: Tensor, weight: Tensor, bias: Tensor | None, relu: bool
    ) -> Tensor:
        out = _forward(kernels, x, weight, bias, relu)
        ctx.kernels = kernels
        ctx.save_for_backward(x, weight, out if relu else None)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, out = ctx.saved_tensors
        _, needs_x, _, needs_bias, _ = ctx.needs_input_grad
        d_x = x.new_empty(x.shape) if needs_x else None
        d_layer = weight.new_empty((weight.shape[0] + 1, weight.shape[1]))
        threads = torch.get_num_threads()
        ctx.kernels.dense_backward(x, weight, out, cpu.as_rows(grad), d_x, d_layer, threads)
        return None, d_x, d_layer[:-1], d_layer[-1] if needs_bias else None, None


def dense(x: Tensor, weight: Tensor, bias: Tensor | None = None, *, relu: bool = False) -> Tensor:
    """A differentiable layer: `x` [..., I] @ `weight` [I, O] + `bias` [O], in the dtype of `x`."""
    kernels, outputs = cpu.kernels_for(x, products=True), weight.shape[1]
    if kernels is None or weight.dtype != torch.float32 or x.dim() not in (2, 3):
        bias = None if bias is None else bias.to(x.dtype)
        out = product(x.flatten(0, -2), weight.to(x.dtype), bias, relu=relu)
        return out.view(*x.shape[:-1], outputs)
    check_tensor("weight", weight, (x.shape[-1], outputs), torch.float32, x.device)
    if bias is not None:
        check_tensor("bias", bias, (outputs,), torch.float32, x.device)
        bias = bias.contiguous()
    weight = weight if 1 in weight.stride() else weight.contiguous()
    run = _Dense.apply if cpu.needs_gradient(x, weight, bias) else _forward
    return run(kernels, cpu.as_rows(x), weight, bias, relu)
