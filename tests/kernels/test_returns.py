"""The λ-returns against their recursion."""

import pytest
import torch

from tests.kernels.layouts import every_other
from twgq_kernels import lambda_returns
from twgq_kernels.selfcheck.values import compare_returns

triton_only = pytest.mark.parametrize("backend", ["triton"], indirect=True)


@pytest.mark.parametrize(
    ("gamma", "td_lambda"), [(0.99, 0.0), (0.99, 0.6), (0.99, 1.0), (1, 1), (0.0, 0.5)]
)
@pytest.mark.parametrize(("lengths", "longest"), [([1], 1), ([1, 1, 14, 2, 150, 17], 150)])
def test_matches_the_recursion(backend, random, gamma, td_lambda, lengths, longest):
    compare_returns(random.transitions(lengths), gamma, td_lambda, longest, backend=backend)


def test_loose_bound_strides_and_idle_rows(backend, random):
    reward, value, _, has_next = random.transitions([5, 30, 4])
    rows = [every_other(tensor) for tensor in (reward, value, random.mask(39), has_next)]
    compare_returns(rows, 0.9, 0.8, 2**40, backend=backend)


@triton_only
@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
@pytest.mark.parametrize(("td_lambda", "spoilt"), [(0.0, [5, 6]), (0.5, [4, 5, 6])])
def test_values_that_are_not_finite_stay_in_their_episode(backend, random, bad, td_lambda, spoilt):
    reward, value, *flags = random.transitions([4, 5, 3])
    value[4], value[6], reward[6] = bad, bad, bad
    out = lambda_returns(reward, value, *flags, 0.9, td_lambda, 12, backend=backend)
    assert (~out.isfinite()).nonzero()[:, 0].tolist() == spoilt
