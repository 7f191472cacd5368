"""Compare a differentiable op's output and every gradient with its reference in float64."""

from collections.abc import Callable

import torch
from torch import Tensor

from twgq_kernels.selfcheck.inputs import RandomInputs
from twgq_kernels.selfcheck.tolerance import require_close


@torch.enable_grad()
def compare_gradients(
    name: str,
    op: Callable[..., Tensor],
    reference: Callable[..., Tensor],
    inputs: dict[str, Tensor],
    tolerance: Callable[[torch.dtype], float],
    grad: Tensor | None = None,
) -> Tensor:
    """Return the reference's output. `tolerance` is given each result's dtype.

    The output's gradient `grad` is random unless given.
    """
    leaves = [tensor.detach().requires_grad_() for tensor in inputs.values()]
    exact = [tensor.detach().double().requires_grad_() for tensor in inputs.values()]
    out, expected = op(*leaves), reference(*exact)
    require_close(name, "the output", out, expected, tolerance(out.dtype))

    if grad is None:
        grad = RandomInputs(out.device, seed=12345).normal(*out.shape, dtype=out.dtype)
    grads = torch.autograd.grad(out, leaves, grad)
    expected_grads = torch.autograd.grad(expected, exact, grad.double())
    for key, actual, wanted in zip(inputs, grads, expected_grads, strict=True):
        require_close(name, f"the gradient of {key}", actual, wanted, tolerance(actual.dtype))
    return expected.detach()
