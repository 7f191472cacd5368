"""The mixing network without Triton: the reference, in float32."""

from torch import Tensor

from twgq_kernels.mix import reference


def forward(q: Tensor, w1: Tensor, b1: Tensor, w2: Tensor) -> Tensor:
    """See `monotonic_mix`."""
    return reference.forward(q, w1.float(), b1.float(), w2.float())
