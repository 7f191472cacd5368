"""Matrix products with their bias and ReLU, by the fastest stock route on each device."""

import platform
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

import torch
from torch import Tensor

P = ParamSpec("P")

# On x86, oneDNN fuses the bias, ReLU and residual into the product. On AMD processors its
# float32 product is also twice as fast as MKL's, which torch.mm calls.
_ONEDNN = platform.machine() == "x86_64" and hasattr(torch.ops.mkldnn, "_linear_pointwise")
_CPU_BF16 = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
_ONEDNN_DTYPES = (torch.float32, torch.bfloat16) if _CPU_BF16 else (torch.float32,)
_ONEDNN_MIN_WORK = 1 << 20  # multiply-adds; below this its fixed cost per call outweighs the gain


def fast_bf16(device: torch.device) -> bool:
    """Whether `device` multiplies bfloat16 matrices in hardware."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return device.type == "cpu" and _CPU_BF16


def ignores_autocast(route: Callable[P, Tensor]) -> Callable[P, Tensor]:
    """Make a route compute in the dtype of its first argument, as the Triton kernels do."""

    @wraps(route)
    def run(*args: P.args, **kwargs: P.kwargs) -> Tensor:
        assert isinstance(args[0], Tensor)
        device = args[0].device.type
        if not torch.is_autocast_enabled(device):
            return route(*args, **kwargs)
        with torch.autocast(device, enabled=False):
            return route(*args, **kwargs)

    return run


def _fuses(x: Tensor, weight: Tensor) -> bool:
    return (
        _ONEDNN
        and x.is_cpu
        and x.dtype in _ONEDNN_DTYPES
        and not torch.compiler.is_compiling()
        and x.numel() * weight.shape[1] >= _ONEDNN_MIN_WORK
    )


def product(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    relu: bool = False,
    residual: Tensor | None = None,
) -> Tensor:
    """`x` [R, I] @ `weight` [I, O] + `bias` [O], then a ReLU or else + `residual` [R, O].

    All have one dtype. Autograd cannot follow the fused route; `dense` covers that.
    """
    if _fuses(x, weight):
        fused = torch.ops.mkldnn._linear_pointwise
        # oneDNN ignores a bias's strides, and falls back to scalar code for a strided weight.
        bias = None if bias is None else bias.contiguous()
        weight = weight.T if weight.T.is_contiguous() else weight.contiguous().T
        if residual is not None:
            return fused.binary(x, residual, weight, bias, "add")
        return fused.default(x, weight, bias, "relu" if relu else "none", [], "")
    out = x @ weight if bias is None else torch.addmm(bias, x, weight)
    if residual is not None:
        return out + residual
    return out.relu() if relu else out


def weight_gradient(x: Tensor, grad: Tensor) -> Tensor:
    """The gradient [I, O] of the weight that took `x` [R, I] to an output with `grad` [R, O]."""
    # The product is several times faster with its narrow side first.
    return x.T @ grad if x.shape[1] <= grad.shape[1] else (grad.T @ x).T


def relu_gradient(grad: Tensor, out: Tensor) -> Tensor:
    """`grad` where the ReLU's output `out` is positive, and zero elsewhere."""
    return torch.ops.aten.threshold_backward.default(grad, out, 0)


def cast(tensor: Tensor | None, dtype: torch.dtype) -> Tensor | None:
    return None if tensor is None else tensor.to(dtype)


class _Dense(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, relu: bool) -> Tensor:
        weight = weight.to(x.dtype)
        out = product(x, weight, cast(bias, x.dtype), relu=relu)
        ctx.save_for_backward(x, weight, out if relu else None)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, out = ctx.saved_tensors
        grad = grad.contiguous() if out is None else relu_gradient(grad, out)
        needs_x, needs_weight, needs_bias, _ = ctx.needs_input_grad
        return (
            product(grad, weight.T) if needs_x else None,
            weight_gradient(x, grad) if needs_weight else None,
            grad.sum(0) if needs_bias else None,
            None,
        )


def dense(x: Tensor, weight: Tensor, bias: Tensor | None = None, *, relu: bool = False) -> Tensor:
    """A differentiable layer: `x` [..., I] @ `weight` [I, O] + `bias` [O], in the dtype of `x`."""
    rows = x.flatten(0, -2)
    # Autograd follows the stock ops by itself, but not oneDNN's fused one.
    if torch.is_grad_enabled() and _fuses(rows, weight):
        out = _Dense.apply(rows, weight, bias, relu)
    else:
        out = product(rows, weight.to(x.dtype), cast(bias, x.dtype), relu=relu)
    return out.view(*x.shape[:-1], weight.shape[1])
