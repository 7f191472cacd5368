"""Argument checks shared by the public functions. They read metadata only, so never synchronise."""

import torch
from torch import Tensor

OPERAND_DTYPES = (torch.float32, torch.bfloat16, torch.float16)
MAX_TRITON_WIDTH = 256


def check_operand(name: str, tensor: Tensor, layout: str) -> None:
    """Require three dimensions, the last two not empty, and a dtype that the ops compute in."""
    if tensor.dim() != 3 or tensor.shape[1] == 0 or tensor.shape[2] == 0:
        raise ValueError(f"{name} must have shape {layout}, got {list(tensor.shape)}")
    check_operand_dtype(name, tensor)


def check_operand_dtype(name: str, tensor: Tensor) -> None:
    """Require a dtype that the ops compute in."""
    if tensor.dtype not in OPERAND_DTYPES:
        raise TypeError(f"{name} must be float32, bfloat16 or float16, got {tensor.dtype}")


def check_tensor(
    name: str, tensor: Tensor, shape: tuple[int, ...], dtype: torch.dtype, device: torch.device
) -> None:
    """Require exactly this shape, dtype and device."""
    if tensor.shape != shape:
        raise ValueError(f"{name} must have shape {list(shape)}, got {list(tensor.shape)}")
    if tensor.dtype != dtype:
        raise TypeError(f"{name} must be {dtype}, got {tensor.dtype}")
    if tensor.device != device:
        raise ValueError(f"{name} must be on {device} like the input, got {tensor.device}")


def check_triton_limit(what: str, value: int, limit: int) -> None:
    """Refuse a size that the Triton kernels cannot hold on chip."""
    if value > limit:
        raise ValueError(
            f"the Triton kernels take at most {limit} {what}, got {value}; "
            "backend='torch' has no such limit"
        )
