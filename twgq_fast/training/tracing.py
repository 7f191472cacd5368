"""NVTX ranges, which Nsight Systems shows on its timeline."""

from contextlib import AbstractContextManager, nullcontext

try:
    import nvtx
except ImportError:  # installed on Linux only
    nvtx = None


def stage(name: str) -> AbstractContextManager[object]:
    """Mark a `with` block as one stage of training."""
    return nullcontext() if nvtx is None else nvtx.annotate(name, domain="twgq")
