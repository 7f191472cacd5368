"""Which implementation of an op runs: the Triton kernels or a route without them."""

import os
from importlib.util import find_spec
from typing import Literal

import torch

Backend = Literal["torch", "triton"]

# Looked up, not imported: the import is slow and CPU runs never need it.
HAS_TRITON = find_spec("triton") is not None

# Whether torch.clamp passes a gradient to a value that lies on a bound. The kernels follow it.
CLAMP_IS_CLOSED = torch.__version__ < "2.14"


def default_backend(device: torch.device | str) -> Backend:
    """Return "triton" for a CUDA device where Triton is installed, and "torch" otherwise."""
    return "triton" if HAS_TRITON and torch.device(device).type == "cuda" else "torch"


def uses_triton(backend: Backend | None, device: torch.device) -> bool:
    """Resolve an op's `backend` argument for tensors on `device`."""
    if backend is None:
        backend = default_backend(device)
    if backend not in ("torch", "triton"):
        raise ValueError(f"backend must be 'torch', 'triton' or None, got {backend!r}")
    if backend == "torch":
        return False
    if not HAS_TRITON:
        raise RuntimeError("backend='triton' needs Triton, which is not installed")
    if device.type != "cuda" and os.environ.get("TRITON_INTERPRET") != "1":
        raise RuntimeError(
            f"backend='triton' needs CUDA tensors or TRITON_INTERPRET=1, got tensors on {device}"
        )
    return True


def on_tensor_cores(dtype: torch.dtype) -> bool:
    """Whether a GPU multiplies `dtype` on tensor cores: float32 only if torch allows tf32."""
    return dtype != torch.float32 or torch.backends.cuda.matmul.fp32_precision == "tf32"
