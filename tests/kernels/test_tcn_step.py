"""`temporal_conv_step` and its cache on both backends."""

import pytest
import torch

from tests.kernels.cases import WIDTHS
from tests.kernels.layouts import LAYOUTS
from twgq_kernels import TemporalCache, temporal_conv_step
from twgq_kernels.selfcheck.compare import compare_steps
from twgq_kernels.selfcheck.tolerance import require_close, rms_tolerance
from twgq_kernels.tcn import reference, torch_route

DILATIONS = (1, 2, 4)


@pytest.mark.parametrize(
    ("slots", "agents", "dilations"),
    [(1, 1, (1, 2, 4, 8)), (5, 3, (1, 2, 4)), (2, 10, (3, 1)), (3, 27, (1,)), (2, 64, (1,))],
    ids=str,
)
def test_stepping_equals_the_whole_sequence(backend, random, slots, agents, dilations):
    cache = TemporalCache(slots, agents, 64, dilations, dtype=torch.float32, device=random.device)
    compare_steps(cache, random.temporal_weights(len(dilations), 64), backend=backend)


@pytest.mark.parametrize(("width", "precision"), WIDTHS)
def test_widths_and_precisions(backend, random, use_precision, width, precision):
    dilations = (1,) if width > 128 else (1, 2)
    dtype = use_precision(precision)
    cache = TemporalCache(3, 3, width, dilations, dtype=dtype, device=random.device)
    compare_steps(cache, random.temporal_weights(len(dilations), width), backend=backend)


@pytest.fixture
def cache(random):
    """Six slots of three agents, at various points of their episodes."""
    cache = TemporalCache(6, 3, 64, DILATIONS, dtype=torch.float32, device=random.device)
    cache.ring.copy_(random.normal(*cache.ring.shape))
    cache.count.copy_(torch.tensor([0, 1, 3, 7, 8, 100_003])[:, None])
    return cache


@pytest.mark.parametrize("layout", [torch.clone, *LAYOUTS])
def test_output_and_cache_match_the_reference(backend, random, cache, layout):
    x, weights = random.normal(4, 3, 64), random.temporal_weights(3, 64)
    slots = torch.tensor([5, 0, 3, 2], device=random.device)
    ring, count = cache.ring.double(), cache.count.clone()
    exact = (weight.double() for weight in weights)
    expected = reference.step(x.double(), slots, ring, count, *exact, DILATIONS)
    out = temporal_conv_step(
        layout(x), layout(slots), cache, *map(layout, weights), backend=backend
    )
    require_close("step", "the output", out, expected, rms_tolerance(x.dtype, 3))
    require_close("step", "the ring", cache.ring, ring, rms_tolerance(x.dtype, 3))
    assert torch.equal(cache.count, count)


def test_records_no_gradient(backend, random, cache):
    x = random.normal(2, 3, 64).requires_grad_()
    weights = [weight.requires_grad_() for weight in random.temporal_weights(3, 64)]
    out = temporal_conv_step(x, random.subset(6, 2), cache, *weights, backend=backend)
    assert not out.requires_grad
    assert not cache.ring.requires_grad


def test_no_slots(backend, random, cache):
    x, weights, count = random.normal(0, 3, 64), random.temporal_weights(3, 64), cache.count.clone()
    out = temporal_conv_step(x, random.subset(6, 0), cache, *weights, backend=backend)
    assert out.shape == x.shape
    assert torch.equal(cache.count, count)


@pytest.mark.parametrize("backend", ["triton"], indirect=True)
def test_slots_outside_the_cache_give_nan_and_change_nothing(backend, random, cache):
    slots, ring = torch.tensor([6, 2, -1], device=random.device), cache.ring.clone()
    x, weights = random.normal(3, 3, 64), random.temporal_weights(3, 64)
    out = temporal_conv_step(x, slots, cache, *weights, backend=backend)
    assert out[[0, 2]].isnan().all()
    assert out[1].isfinite().all()
    assert (cache.ring != ring).flatten(1).any(1).nonzero().tolist() == [[2]]


def test_the_stock_route_refuses_a_negative_slot_before_it_counts_a_step(random, cache):
    x, weights, count = random.normal(1, 3, 64), random.temporal_weights(3, 64), cache.count.cpu()
    arguments = x, torch.tensor([-1]), cache.ring, (written := count.clone()), *weights
    with pytest.raises(IndexError):
        torch_route.step(*(each.cpu() for each in arguments), DILATIONS)
    assert torch.equal(written, count)
