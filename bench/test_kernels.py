"""Each op beside its reference, at the team sizes and episode lengths of three SMAC maps.

Sequence ops are timed forward plus backward. Within a case, every contender has the same operand
precision and starts from float32 weights. The pick's and the returns' references are Python loops,
so their rival is the same computation in whole-tensor PyTorch calls. On a GPU each call is a CUDA
graph, as in training, since otherwise Python would take most of the time.
"""

from functools import partial

import pytest
import torch

from bench.baselines import captured
from bench.workloads import LONGEST, episode_lengths, spec_of
from twgq_kernels import (
    TemporalCache,
    default_backend,
    graph_conv,
    lambda_returns,
    monotonic_mix,
    pick_best,
    temporal_conv,
    temporal_conv_step,
)
from twgq_kernels.dense import fast_bf16
from twgq_kernels.gcn import reference as gcn_reference
from twgq_kernels.mix import reference as mix_reference
from twgq_kernels.pick import reference as pick_reference
from twgq_kernels.pick import torch_route as pick_route
from twgq_kernels.returns import reference as returns_reference
from twgq_kernels.returns import torch_route as returns_route
from twgq_kernels.selfcheck.compare import compare_graph, compare_sequence, compare_steps
from twgq_kernels.selfcheck.inputs import RandomInputs
from twgq_kernels.selfcheck.tolerance import require_close, rms_tolerance
from twgq_kernels.selfcheck.values import compare_mix
from twgq_kernels.tcn import reference as tcn_reference

WIDTH, DILATIONS, GRAPH_LAYERS, MIXER_WIDTH, SLOTS = 64, (1, 2, 4), 2, 32, 64
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}
COMPILED = "compiled reference"

pytestmark = [
    pytest.mark.benchmark(max_time=0.25, min_rounds=3),
    pytest.mark.parametrize("map_name", LONGEST),
]
# Compiling takes seconds a shape, so it is done only in the precision that a GPU run uses.
sequence_entries = pytest.mark.parametrize(
    ("precision", "contender"),
    [(p, contender) for p in DTYPES for contender in ("ours", "reference")] + [("bf16", COMPILED)],
)
float32_entries = pytest.mark.parametrize(
    ("precision", "contender"), [("fp32", name) for name in ("ours", "reference", COMPILED)]
)


@pytest.fixture
def agents(map_name):
    return spec_of(map_name).n_agents


@pytest.fixture
def lengths(map_name):
    return episode_lengths(map_name)


@pytest.fixture
def runnable(device, precision, contender):
    if precision == "bf16" and not fast_bf16(device):
        pytest.skip("no bfloat16 hardware")
    if contender == COMPILED and default_backend(device) != "triton":
        pytest.skip("the reference is compiled only for a GPU with Triton")


@pytest.fixture
def enter(runnable, race, device, agents, precision, contender):
    """Time a call as this test's contender in an op's case."""
    name = f"ours ({default_backend(device)})" if contender == "ours" else contender
    launch = captured if device.type == "cuda" else lambda call: call
    case = f"{agents} agents {device.type} {precision}"
    return lambda op, call: race(f"{op} {case}", name, launch(call))


def rival(reference, contender):
    if contender != COMPILED:
        return reference
    torch.compiler.reset()
    return torch.compile(reference, fullgraph=True, dynamic=False)


def checked_rival(reference, contender, inputs, layers):
    """`reference` as `contender`, casting the weights as it goes, with its output checked."""
    op = rival(lambda x, *rest: reference(x, *(t.to(x.dtype) for t in rest)), contender)
    out = op(*(tensor.requires_grad_() for tensor in inputs))
    expected = reference(*(tensor.detach().double() for tensor in inputs))
    require_close(contender, "the output", out, expected, rms_tolerance(out.dtype, layers))
    return op


def forward_and_backward(op, inputs):
    leaves = [tensor.requires_grad_() for tensor in inputs]
    grad = torch.randn_like(op(*leaves))
    return lambda: torch.autograd.grad(op(*leaves), leaves, grad)


@sequence_entries
def test_temporal_conv(enter, device, agents, lengths, precision, contender):
    random = RandomInputs(device)
    x, position = random.episodes(lengths, agents, WIDTH, DTYPES[precision])
    weights = random.temporal_weights(len(DILATIONS), WIDTH)

    def on_episodes(op):
        return lambda x, *weights: op(x, position, *weights, DILATIONS)

    if contender == "ours":
        compare_sequence(x, position, weights, DILATIONS, backend=default_backend(device))
        op = on_episodes(temporal_conv)
    else:
        reference = on_episodes(tcn_reference.sequence)
        op = checked_rival(reference, contender, (x, *weights), len(DILATIONS))
    enter("tcn", forward_and_backward(op, (x, *weights)))


@sequence_entries
def test_graph_conv(enter, device, agents, lengths, precision, contender):
    teams = sum(lengths)
    inputs = RandomInputs(device).graph(teams, agents, WIDTH, GRAPH_LAYERS, DTYPES[precision])
    if contender == "ours":
        compare_graph(*inputs, sigmoid=True, backend=default_backend(device))
        op = partial(graph_conv, sigmoid=True)
    else:
        reference = partial(gcn_reference.forward, sigmoid=True)
        op = checked_rival(reference, contender, inputs, GRAPH_LAYERS)
    enter("gcn", forward_and_backward(op, inputs))


@float32_entries
def test_temporal_conv_step(enter, device, agents, precision, contender):
    random, dtype = RandomInputs(device), DTYPES[precision]
    cache = TemporalCache(SLOTS, agents, WIDTH, DILATIONS, dtype=dtype, device=device)
    weights = random.temporal_weights(len(DILATIONS), WIDTH)
    compare_steps(cache, weights, backend=default_backend(device))
    x, slots = random.normal(SLOTS, agents, WIDTH, dtype=dtype), random.subset(SLOTS, SLOTS)
    if contender == "ours":
        call = partial(temporal_conv_step, x, slots, cache, *weights)
    else:
        op = rival(tcn_reference.step, contender)
        call = partial(op, x, slots, cache.ring, cache.count, *weights, DILATIONS)
    state = (cache.ring.double(), cache.count.clone())
    exact = (weight.double() for weight in weights)
    expected = tcn_reference.step(x.double(), slots, *state, *exact, DILATIONS)
    require_close(contender, "the output", call(), expected, rms_tolerance(dtype, len(DILATIONS)))
    enter("tcn step", call)


@sequence_entries
def test_monotonic_mix(enter, device, agents, lengths, precision, contender):
    inputs = RandomInputs(device).mix(sum(lengths), agents, MIXER_WIDTH, DTYPES[precision])
    if contender == "ours":
        compare_mix(*inputs, backend=default_backend(device))
        op = monotonic_mix
    else:
        op = checked_rival(mix_reference.forward, contender, inputs, 0)
    enter("mix", forward_and_backward(op, inputs))


@float32_entries
def test_pick_best(enter, device, map_name, agents, lengths, contender):
    inputs = RandomInputs(device).choices(sum(lengths), agents, spec_of(map_name).n_actions)
    call = partial(
        pick_best if contender == "ours" else rival(pick_route.forward, contender), *inputs
    )
    assert torch.equal(call(), pick_reference.forward(*inputs))
    enter("pick", call)


@float32_entries
def test_lambda_returns(enter, device, lengths, contender):
    reward, *rest = *RandomInputs(device).transitions(lengths), 0.99, 0.6
    op = lambda_returns if contender == "ours" else rival(returns_route.forward, contender)
    call = partial(op, reward, *rest, max(lengths))
    expected = returns_reference.forward(reward.double(), *rest)
    require_close(contender, "the output", call(), expected, rms_tolerance(reward.dtype, 0))
    enter("returns", call)
