"""How far a result may be from the float64 reference."""

import torch
from torch import Tensor

from twgq_kernels.backend import on_tensor_cores

# The relative RMS error allowed for each layer, and once more for the result's own rounding.
# Tensor cores truncate to tf32 and do not round, so its errors add up with one sign.
_PER_LAYER = {torch.float32: 5e-6, torch.float16: 6e-4, torch.bfloat16: 5e-3}
_PER_LAYER_TF32 = 3e-3
# One wrong row among thousands hardly moves the RMS error, so single entries are checked too.
ENTRY_FACTOR = 12


class KernelMismatch(RuntimeError):
    """An op's result differs from the reference by more than rounding explains."""


def rms_tolerance(dtype: torch.dtype, layers: int, *, tf32: bool | None = None) -> float:
    """The relative RMS error allowed in the output and gradients of an op of this depth.

    `tf32` says whether the op multiplies float32 as tf32. None follows torch's setting.
    """
    tf32 = dtype == torch.float32 and (on_tensor_cores(dtype) if tf32 is None else tf32)
    return (layers + 1) * (_PER_LAYER_TF32 if tf32 else _PER_LAYER[dtype])


def rms(values: Tensor) -> Tensor:
    """The root mean square of the entries that are not zero, or a tiny number if there is none."""
    return (values.square().sum() / values.count_nonzero().clamp(min=1)).sqrt().clamp(min=1e-30)


def errors(actual: Tensor, expected: Tensor) -> tuple[float, float]:
    """The relative RMS error, and the largest error relative to its entry's size plus the RMS."""
    expected = expected.detach().double()
    error = (actual.detach().double() - expected).abs()
    overall = error.norm() / expected.norm().clamp(min=1e-30)
    return overall.item(), (error / (expected.abs() + rms(expected))).max().item()


def require_close(op: str, name: str, actual: Tensor, expected: Tensor, tolerance: float) -> None:
    """Raise `KernelMismatch` unless the tensor `name` of `op` is within `tolerance`."""
    if actual.shape != expected.shape:
        raise KernelMismatch(
            f"{op}: {name} has shape {list(actual.shape)}, the reference {list(expected.shape)}"
        )
    overall, worst = errors(actual, expected)
    for kind, error, limit in (
        ("relative RMS error", overall, tolerance),
        ("largest relative error", worst, ENTRY_FACTOR * tolerance),
    ):
        if not error <= limit:  # Written so that a NaN fails.
            raise KernelMismatch(
                f"{op}: {name} (shape {list(actual.shape)}, {actual.dtype}, {actual.device}) "
                f"differs from the float64 reference: {kind} {error:.2e}, tolerance {limit:.2e}"
            )
