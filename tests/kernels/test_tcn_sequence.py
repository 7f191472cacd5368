"""`temporal_conv` on both backends."""

import pytest
import torch

from tests.kernels.cases import WIDTHS
from tests.kernels.layouts import LAYOUTS
from twgq_kernels import temporal_conv
from twgq_kernels.selfcheck.compare import compare_sequence
from twgq_kernels.tcn import reference

DILATIONS = (1, 2, 4)


def test_reference_matches_conv1d():
    x = torch.randn(20, 2, 5, dtype=torch.float64)
    shapes = [(2, 3, 5, 5), (2, 5), (2, 5, 5), (2, 5)]
    conv_weight, conv_bias, res_weight, res_bias = (torch.randn(s).double() for s in shapes)
    u = x.permute(1, 2, 0)
    for layer, dilation in enumerate((1, 3)):
        kernel = conv_weight[layer].flip(0).permute(2, 1, 0)
        padded = torch.nn.functional.pad(u, (2 * dilation, 0))
        v = torch.conv1d(padded, kernel, conv_bias[layer], dilation=dilation).relu()
        u = u + torch.conv1d(v, res_weight[layer].T[..., None], res_bias[layer])
    weights = (conv_weight, conv_bias, res_weight, res_bias)
    out = reference.sequence(x, torch.arange(20), *weights, (1, 3))
    torch.testing.assert_close(out, u.permute(2, 0, 1))


@pytest.mark.parametrize(
    ("agents", "lengths", "dilations"),
    [
        (1, [1], (1, 2, 4)),
        (1, [70, 1, 1, 14, 15, 16], (1, 2, 4, 8)),
        (2, [1, 1, 1], (1,)),
        (3, [5, 1, 33, 2], (1, 2)),
        (5, [9, 2, 12], (3, 1, 100)),
        (10, [31, 1, 7, 20], (1, 2, 4)),
        (27, [3, 10], (1, 2, 4)),
        (64, [1, 4], (1, 2)),
    ],
    ids=str,
)
def test_ragged_episodes(backend, random, agents, lengths, dilations):
    x, position = random.episodes(lengths, agents, 64, torch.bfloat16)
    weights = random.temporal_weights(len(dilations), 64)
    compare_sequence(x, position, weights, dilations, backend=backend)


@pytest.mark.parametrize(("width", "precision"), WIDTHS)
def test_widths_and_precisions(backend, random, use_precision, width, precision):
    x, position = random.episodes([4, 1] if width > 128 else [6, 1, 17], 3, width, torch.float32)
    x = x.to(use_precision(precision))
    compare_sequence(x, position, random.temporal_weights(2, width), (1, 2), backend=backend)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_non_contiguous_inputs(backend, random, layout):
    x, position = random.episodes([4, 11], 3, 64, torch.bfloat16)
    weights = [layout(weight) for weight in random.temporal_weights(3, 64)]
    grad = layout(random.normal(*x.shape, dtype=x.dtype))
    compare_sequence(layout(x), layout(position), weights, DILATIONS, backend=backend, grad=grad)


def test_gradient_of_a_sum(backend, random):
    x, position = random.episodes([4, 11], 3, 64, torch.bfloat16)
    weights, ones = random.temporal_weights(3, 64), x.new_ones(()).expand(x.shape)
    compare_sequence(x, position, weights, DILATIONS, backend=backend, grad=ones)


def test_no_steps(backend, random):
    x, position = random.episodes([0], 3, 64, torch.bfloat16)
    weights = [weight.requires_grad_() for weight in random.temporal_weights(3, 64)]
    out = temporal_conv(x, position, *weights, DILATIONS, backend=backend)
    assert out.shape == x.shape
    assert not any(grad.any() for grad in torch.autograd.grad(out.sum(), weights))


@pytest.mark.parametrize("change", [3.0, torch.nan])
def test_a_step_reaches_only_its_own_agents_future(backend, random, change):
    x, position = random.episodes([5, 22, 6], 3, 64, torch.bfloat16)
    weights = random.temporal_weights(3, 64)
    before = temporal_conv(x, position, *weights, DILATIONS, backend=backend)
    x[6, 1] += change  # Its whole receptive field of 15 steps is in the episode.
    x[25, 2] += change  # The episode ends after step 26.
    after = temporal_conv(x, position, *weights, DILATIONS, backend=backend)
    reached = torch.zeros(33, 3, dtype=torch.bool)
    reached[6:21, 1] = reached[25:27, 2] = True
    assert torch.equal((after != before).any(2).cpu(), reached)


def test_a_gradient_reaches_only_its_own_agents_past(backend, random):
    x, position = random.episodes([5, 9, 6], 3, 64, torch.bfloat16)
    weights = random.temporal_weights(3, 64)
    out = temporal_conv(x.requires_grad_(), position, *weights, DILATIONS, backend=backend)
    grad = torch.zeros_like(out)
    grad[8, 1] = torch.nan
    reached = torch.zeros(20, 3, dtype=torch.bool)
    reached[5:9, 1] = True
    assert torch.equal((torch.autograd.grad(out, x, grad)[0] != 0).any(2).cpu(), reached)
