"""Which of the C++ kernels in csrc/cpu an op uses, if any, and the tensors that they can read."""

import platform
from types import ModuleType

import torch
from torch import Tensor

from twgq_kernels import _cpu

WIDTH_MULTIPLE = 16  # that the convolutions and the GRUs need

_SETS = {torch.float32: _cpu.FLOAT32, torch.bfloat16: _cpu.BFLOAT16}
_HAS_AMX = torch.cpu._is_amx_tile_supported()
FAST_BF16 = bool(_cpu.BFLOAT16) or _HAS_AMX

# By the operands' dtype.
KERNELS = {dtype: next(iter(sets.values())) for dtype, sets in _SETS.items() if sets}
# For ops that are nearly all matrix products. Where PyTorch's libraries have instructions that
# these kernels lack (AMX, Arm's) or threads (macOS), such ops are left to them.
PRODUCT_KERNELS = {
    dtype: kernels
    for dtype, kernels in KERNELS.items()
    if platform.system() == "Linux"
    and "avx2" in _cpu.FLOAT32
    and not (dtype == torch.bfloat16 and _HAS_AMX)
}


def kernels_for(x: Tensor, *, products: bool = False) -> ModuleType | None:
    """The kernels for operands like `x`. They read raw memory, which a compiler cannot trace."""
    if torch.compiler.is_compiling() or not x.is_cpu or type(x) is not Tensor or not x.numel():
        return None
    return (PRODUCT_KERNELS if products else KERNELS).get(x.dtype)


def convolves(x: Tensor) -> bool:
    """Whether the temporal and graph kernels take `x` [S, N, C]."""
    return kernels_for(x, products=True) is not None and x.shape[2] % WIDTH_MULTIPLE == 0


def as_rows(x: Tensor) -> Tensor:
    """`x` [R, C] or [S, N, C], copied unless its rows are each in one piece and evenly spaced."""
    *outer, last = x.stride()
    if last == 1 and (len(outer) == 1 or outer[0] == x.shape[1] * outer[1]):
        return x
    return x.contiguous()


def needs_gradient(*tensors: Tensor | None) -> bool:
    return torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in tensors)
