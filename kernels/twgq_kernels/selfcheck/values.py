"""Compare the GRU, the mixing network, the pick and the λ-returns with their references."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from twgq_kernels.backend import Backend
from twgq_kernels.gru import gru_sequence
from twgq_kernels.gru import reference as gru_reference
from twgq_kernels.mix import reference as mix_reference
from twgq_kernels.mix.api import monotonic_mix
from twgq_kernels.pick import reference as pick_reference
from twgq_kernels.pick.api import pick_best
from twgq_kernels.returns import reference as returns_reference
from twgq_kernels.returns.api import lambda_returns
from twgq_kernels.selfcheck.gradients import compare_gradients
from twgq_kernels.selfcheck.tolerance import require_close, rms_tolerance

# For ops that compute in float32 without tensor cores, and at most round a result once.
_rounding = partial(rms_tolerance, layers=0, tf32=False)


def compare_gru(
    x: Tensor,
    lengths: Sequence[int],
    weights: Sequence[Tensor],
    *,
    backend: Backend,
    grad: Tensor | None = None,
) -> None:
    """Check `gru_sequence`, with and without gradients. `lengths` is passed as a tensor."""
    on_device = torch.tensor(lengths, device=x.device)

    def op(x: Tensor, *weights: Tensor) -> Tensor:
        return gru_sequence(x, on_device, *weights, backend=backend)

    def reference(x: Tensor, *weights: Tensor) -> Tensor:
        return gru_reference.gru_sequence(x, lengths, *weights)

    cudnn = x.is_cuda and backend == "torch"  # which uses tf32 whatever the matmul setting
    tolerance = rms_tolerance(x.dtype, 1, tf32=True if cudnn else None)
    names = "x", "weight_ih", "weight_hh", "bias_ih", "bias_hh"
    inputs = dict(zip(names, (x, *weights), strict=True))
    expected = compare_gradients("gru_sequence", op, reference, inputs, lambda _: tolerance, grad)
    with torch.no_grad():
        out = op(x, *weights)
    require_close("gru_sequence", "the output without gradients", out, expected, tolerance)


def compare_mix(
    q: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, *, backend: Backend, grad: Tensor | None = None
) -> None:
    """Check `monotonic_mix`. The output's gradient `grad` is random unless given."""
    op, inputs = partial(monotonic_mix, backend=backend), {"q": q, "w1": w1, "b1": b1, "w2": w2}
    compare_gradients("monotonic_mix", op, mix_reference.forward, inputs, _rounding, grad)


def compare_pick(scores: Tensor, mask: Tensor, values: Tensor, *, backend: Backend) -> None:
    """Check `pick_best`, which has to be exact."""
    out = pick_best(scores, mask, values, backend=backend)
    require_close("pick_best", "the output", out, pick_reference.forward(scores, mask, values), 0.0)


def compare_returns(
    rows: Sequence[Tensor], gamma: float, td_lambda: float, longest: int, *, backend: Backend
) -> None:
    """Check `lambda_returns` on `rows`, which are reward, value, acted and has_next."""
    reward, value, acted, has_next = rows
    out = lambda_returns(reward, value, acted, has_next, gamma, td_lambda, longest, backend=backend)
    expected = returns_reference.forward(reward.double(), value, acted, has_next, gamma, td_lambda)
    require_close("lambda_returns", "the output", out, expected, _rounding(out.dtype))
