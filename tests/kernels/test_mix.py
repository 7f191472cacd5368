"""The mixing network against its float64 reference."""

import pytest
import torch

from tests.kernels.layouts import LAYOUTS
from twgq_kernels import monotonic_mix
from twgq_kernels.selfcheck.values import compare_mix


@pytest.mark.parametrize(
    ("agents", "width", "dtype"),
    [
        (1, 1, torch.float32),
        (10, 32, torch.bfloat16),
        (27, 50, torch.float16),
        (70, 32, torch.float32),
        (256, 256, torch.bfloat16),
    ],
)
def test_sizes(backend, random, agents, width, dtype):
    compare_mix(*random.mix(3, agents, width, dtype), backend=backend)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_strided_arguments_of_mixed_dtypes(backend, random, layout):
    q, w1, b1, w2 = random.mix(4, 3, 20, torch.float32)
    w1 = layout(w1.bfloat16().flatten(1)).unflatten(1, (3, 20))
    grad = layout(random.normal(4))
    compare_mix(layout(q), w1, layout(b1), layout(w2.half()), backend=backend, grad=grad)


def test_zero_weights_large_sums_and_a_broadcast_gradient(backend, random):
    q, w1, b1, w2 = random.mix(4, 3, 16, torch.float32)
    w1[:, 1], w2[:, ::2], b1[:, 1], b1[:, 3] = 0.0, 0.0, 200.0, -200.0
    compare_mix(q, w1, b1, w2, backend=backend, grad=q.new_ones(()).expand(4))


def test_values_that_are_not_finite_keep_to_their_rows(backend, random):
    q, *weights = random.mix(4, 3, 20, torch.bfloat16)
    q[1, 0], q[2, 1] = torch.nan, torch.inf
    out = monotonic_mix(q, *weights, backend=backend)
    assert out.isfinite().tolist() == [True, False, False, True]
    assert backend == "torch" or out[2] == torch.inf  # Padding must not turn it into NaN.
