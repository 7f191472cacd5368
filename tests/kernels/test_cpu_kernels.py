"""The ops on a CPU against float64: on each instruction set's kernels, and in stock PyTorch."""

import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.synthetic import relative_error
from twgq_kernels import (
    TemporalCache,
    graph_conv,
    gru_step,
    team_attention,
    temporal_conv,
    temporal_conv_step,
)
from twgq_kernels.dense import dense
from twgq_kernels.gru import gru_sequence
from twgq_kernels.selfcheck.compare import compare_graph, compare_sequence, compare_steps
from twgq_kernels.selfcheck.inputs import RandomInputs
from twgq_kernels.selfcheck.values import compare_gru, compare_mix, compare_pick

some_shapes = settings(
    max_examples=8,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
lengths = st.lists(st.integers(1, 14), min_size=2, max_size=7)
agents = st.sampled_from([1, 2, 3, 7, 10, 27, 53])
widths = st.sampled_from([16, 48, 64, 80])


@pytest.fixture
def inputs():
    return RandomInputs("cpu")


@some_shapes
@given(lengths, agents, widths, st.lists(st.integers(1, 5), min_size=1, max_size=4))
def test_temporal_conv(cpu_dtype, inputs, lengths, agents, width, dilations):
    x, position = inputs.episodes(lengths, agents, width, cpu_dtype)
    weights = inputs.temporal_weights(len(dilations), width)
    compare_sequence(x, position, weights, dilations, backend="torch")
    with torch.no_grad():
        unsaved = temporal_conv(x, position, *weights, dilations)
    assert torch.equal(unsaved, temporal_conv(x.requires_grad_(), position, *weights, dilations))


@pytest.mark.parametrize(("slots", "agents", "width"), [(2, 1, 16), (13, 10, 64)])
def test_temporal_step(cpu_dtype, inputs, slots, agents, width):
    cache = TemporalCache(slots, agents, width, (1, 2, 4), dtype=cpu_dtype, device="cpu")
    compare_steps(cache, inputs.temporal_weights(3, width), backend="torch")


@some_shapes
@given(st.integers(2, 40), agents, widths, st.integers(1, 3))
def test_graph_conv(cpu_dtype, inputs, teams, agents, width, layers):
    tensors = inputs.graph(teams, agents, width, layers, cpu_dtype)
    compare_graph(*tensors, backend="torch", sigmoid=True)


@pytest.mark.parametrize("layers", [1, 2])
def test_joining_equals_concatenating(cpu_dtype, inputs, layers):
    leaves = [t.requires_grad_() for t in inputs.graph(70, 5, 64, layers, cpu_dtype)]
    joined = graph_conv(*leaves, sigmoid=True, join=True)
    apart = torch.cat([leaves[0], graph_conv(*leaves, sigmoid=True)], dim=-1)
    assert torch.equal(joined, apart)
    with torch.no_grad():
        assert torch.equal(graph_conv(*leaves, sigmoid=True, join=True), apart)
    upstream = inputs.normal(*apart.shape, dtype=cpu_dtype)
    grads = (torch.autograd.grad(out, leaves, upstream) for out in (joined, apart))
    for actual, expected in zip(*grads, strict=True):
        assert relative_error(actual, expected) < torch.finfo(cpu_dtype).eps


@some_shapes
@given(lengths, agents, widths)
def test_gru(cpu_dtype, inputs, lengths, agents, width):
    x, _ = inputs.episodes(lengths, agents, 21, cpu_dtype)
    compare_gru(x, lengths, inputs.gru_weights(21, width), backend="torch")


@pytest.mark.parametrize("width", [20, 64])
def test_gru_steps_equal_the_sequence(cpu_dtype, inputs, width):
    x, weights = inputs.normal(11, 4, 7, 24, dtype=cpu_dtype), inputs.gru_weights(24, width)
    expected = gru_sequence(x.flatten(0, 1), [4] * 11, *weights).view(11, 4, 7, width)
    state = torch.zeros(11, 7, width)
    for t in range(4):
        state = gru_step(x[:, t], state, *weights)
        assert relative_error(state, expected[:, t]) < 1e-6


@pytest.mark.parametrize(("rows", "agents", "width"), [(2, 1, 1), (900, 10, 32), (9, 27, 50)])
def test_mix_and_pick(cpu_dtype, inputs, rows, agents, width):
    compare_mix(*inputs.mix(rows, agents, width, cpu_dtype), backend="torch")
    compare_pick(*inputs.choices(rows, agents, width), backend="torch")


def test_autocast_changes_no_gru_step_or_attention(cpu_dtype, inputs):
    x, state = inputs.normal(4, 3, 24, dtype=cpu_dtype), inputs.normal(4, 3, 20)
    weights = inputs.gru_weights(24, 20)
    with torch.autocast("cpu", torch.bfloat16):
        results = gru_step(x, state, *weights), team_attention(x)
    expected = gru_step(x, state, *weights), team_attention(x)
    torch.testing.assert_close(results, expected, rtol=0, atol=0)


def test_the_temporal_conv_refuses_second_derivatives(cpu_dtype, inputs):
    x, position = inputs.episodes([3], 2, 16, cpu_dtype)
    out = temporal_conv(x.requires_grad_(), position, *inputs.temporal_weights(1, 16), [1])
    (grad,) = torch.autograd.grad(out, x, out, create_graph=True)
    with pytest.raises(RuntimeError, match="differentiate twice"):
        grad.sum().backward()


def test_a_nan_keeps_to_its_own_row_and_team(cpu_dtype, inputs):
    # An odd depth leaves half a pair of bfloat16 at the end of each row.
    x = inputs.normal(9, 7, dtype=cpu_dtype)
    x[4, 0] = torch.nan
    out = dense(x, inputs.normal(7, 5), relu=True)
    assert out.isnan().any(1).nonzero().tolist() == [[4]]
    features, edges, weight = inputs.graph(9, 3, 16, 2, cpu_dtype)
    features[4, 0, 0] = edges[4, 0, 1] = torch.nan
    out = graph_conv(features, edges, weight, sigmoid=True)
    assert out.isnan().flatten(1).any(1).nonzero().tolist() == [[4]]


def test_no_position_or_slot_leads_outside_a_tensor(cpu_dtype, inputs):
    x, weights = inputs.normal(5, 2, 16, dtype=cpu_dtype), inputs.temporal_weights(1, 16)
    expected = temporal_conv(x, torch.arange(5), *weights, [2])
    assert torch.equal(temporal_conv(x, torch.full((5,), 10**12), *weights, [2]), expected)
    cache = TemporalCache(5, 2, 16, [2], dtype=cpu_dtype, device="cpu")
    with pytest.raises(IndexError):
        temporal_conv_step(x, torch.arange(1, 6), cache, *weights)
    assert not cache.count.any()


def test_gradients_repeat_bit_for_bit_on_several_threads(cpu_dtype, inputs):
    x, position = inputs.episodes([40, 9, 31], 10, 64, cpu_dtype)
    leaves = [
        t.requires_grad_() for t in (*inputs.temporal_weights(2, 64), *inputs.gru_weights(64, 64))
    ]

    def gradients():
        out = gru_sequence(
            temporal_conv(x, position, *leaves[:4], [1, 2]), [40, 9, 31], *leaves[4:]
        )
        return torch.cat([g.flatten() for g in torch.autograd.grad(out.square().sum(), leaves)])

    first = gradients()
    assert all(torch.equal(gradients(), first) for _ in range(3))
