"""The pick against its reference, and on rows whose answer is known."""

from math import inf, nan

import pytest
import torch

from tests.kernels.layouts import LAYOUTS
from twgq_kernels import pick_best
from twgq_kernels.selfcheck.values import compare_pick


@pytest.mark.parametrize("choices", [1, 9, 18, 128, 300])
def test_sizes(backend, random, choices):
    compare_pick(*random.choices(14, 5, choices), backend=backend)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_strided_arguments(backend, random, layout):
    compare_pick(*map(layout, random.choices(4, 3, 9)), backend=backend)


@pytest.mark.parametrize("spacing", [1, 100])
def test_ties_and_scores_that_are_not_finite(backend, random, spacing):
    rows = [
        ([1, 5, 5], [1, 1, 1], 1),
        ([9, 1, 2], [0, 1, 1], 2),
        ([1, 2, 3], [0, 0, 0], 0),
        ([nan, 2, 1], [0, 1, 1], 1),
        ([inf, nan, nan], [1, 1, 1], 1),
        ([0, inf, inf], [1, 1, 1], 1),
        ([0, -inf, -inf], [0, 1, 1], 0),
    ]
    given, allowed, best = (torch.tensor(part) for part in zip(*rows, strict=True))
    scores = torch.zeros(len(rows), 1, 2 * spacing + 1, device=random.device)
    mask, values = scores > 0, torch.ones_like(scores).cumsum(-1) - 1
    scores[:, 0, ::spacing], mask[:, 0, ::spacing] = given, allowed
    out = pick_best(scores.requires_grad_(), mask, values.requires_grad_(), backend=backend)
    assert out[:, 0].tolist() == (best * spacing).tolist()
    assert not out.requires_grad
    compare_pick(scores, mask, values, backend=backend)
