"""Both attentions against float64, on each instruction set's kernels and in stock PyTorch."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from tests.kernels.test_cpu_kernels import agents, some_shapes
from twgq_kernels import Packing, causal_attention, causal_attention_step, team_attention
from twgq_kernels.attention import reference
from twgq_kernels.selfcheck.gradients import compare_gradients
from twgq_kernels.selfcheck.inputs import RandomInputs
from twgq_kernels.selfcheck.tolerance import require_close, rms_tolerance

tolerance = partial(rms_tolerance, layers=2)
head_shapes = st.sampled_from([(1, 64), (8, 16), (4, 5), (3, 24), (1, 1)])


def some_mask(random, teams, agents):
    return random.mask(teams, agents, agents, share=0.5) | torch.eye(agents, dtype=torch.bool)


def test_the_references_are_torchs_attention():
    random = RandomInputs("cpu")
    qkv, mask = random.normal(6, 5, 24).double(), some_mask(random, 6, 5)
    q, k, v = qkv.view(6, 5, 3, 2, 4).permute(2, 0, 3, 1, 4)
    expected = F.scaled_dot_product_attention(q, k, v, mask[:, None]).transpose(1, 2).flatten(2)
    torch.testing.assert_close(reference.within_teams(*qkv.chunk(3, -1), 2, 0.5, mask), expected)
    q, k, v = (x.transpose(0, 2) for x in (q, k, v))
    expected = F.scaled_dot_product_attention(q, k, v, is_causal=True).permute(2, 0, 1, 3)
    torch.testing.assert_close(reference.over_the_past(qkv, [6], 2), expected.flatten(2))


@some_shapes
@given(st.integers(5, 40), agents, head_shapes, st.booleans())
def test_team_attention(cpu_dtype, teams, agents, head_shape, masked):
    random, (heads, depth) = RandomInputs("cpu"), head_shape
    mask = some_mask(random, teams, agents) if masked else None
    compare_gradients(
        "team_attention",
        partial(team_attention, heads=heads, mask=mask),
        lambda qkv: reference.within_teams(*qkv.chunk(3, -1), heads, depth**-0.5, mask),
        {"qkv": random.normal(teams, agents, 3 * heads * depth, dtype=cpu_dtype)},
        tolerance,
    )


@pytest.mark.parametrize("agents", [3, 18])
def test_gated_attention_on_strided_parts(cpu_dtype, agents):
    random = RandomInputs("cpu")
    q, k = random.normal(150, agents, 64, dtype=cpu_dtype).chunk(2, -1)
    v = random.normal(agents, 150, 32, dtype=cpu_dtype).transpose(0, 1)
    gate = random.normal(150, agents, agents, dtype=cpu_dtype).mT
    others = ~torch.eye(agents, dtype=torch.bool).expand_as(gate)
    compare_gradients(
        "team_attention",
        lambda q, k, v, gate: team_attention(q, k, v, scale=0.2, mask=others, gate=gate),
        lambda q, k, v, gate: reference.within_teams(q, k, v, 1, 0.2, others, gate),
        {"q": q, "k": k, "v": v, "gate": gate},
        tolerance,
    )


def test_huge_scores_do_not_overflow_and_a_nan_stays_in_its_team(cpu_dtype):
    qkv = RandomInputs("cpu").normal(40, 5, 48, dtype=cpu_dtype, std=300)
    qkv[3, 4, 20] = torch.nan
    out = team_attention(qkv.requires_grad_())
    for result in out, *torch.autograd.grad(out.sum(), qkv):
        assert (~result.isfinite()).flatten(1).any(1).nonzero().tolist() == [[3]]


@some_shapes
@given(st.lists(st.integers(1, 45), min_size=1, max_size=5), agents, head_shapes)
def test_causal_attention(cpu_dtype, lengths, agents, head_shape):
    (heads, depth), lengths = head_shape, [*lengths, 9]
    qkv, position = RandomInputs("cpu").episodes(lengths, agents, 3 * heads * depth, cpu_dtype)
    packing = Packing(position, torch.tensor([*lengths, 0]), max(lengths) + 2)
    compare_gradients(
        "causal_attention",
        partial(causal_attention, packing=packing, heads=heads),
        partial(reference.over_the_past, lengths=lengths, heads=heads),
        {"qkv": qkv},
        tolerance,
    )


@pytest.mark.parametrize(("agents", "heads", "depth"), [(1, 4, 5), (10, 4, 16)])
def test_steps_equal_the_sequence_whatever_the_cache_held(cpu_dtype, agents, heads, depth):
    random, width = RandomInputs("cpu"), heads * depth
    qkv, _ = random.episodes([9, 6], agents, 3 * width, cpu_dtype)
    expected = reference.over_the_past(qkv.double(), [9, 6], heads)
    past = random.normal(4, 9, agents, 2 * width, dtype=cpu_dtype)
    for t in range(9):  # the second episode begins three steps later
        count = 1 + (t >= 3)
        rows, slots, position = torch.tensor([[t, t + 6], [3, 1], [t, t - 3]])[:, :count]
        out = causal_attention_step(qkv[rows], slots, past, position, heads)
        require_close("step", "the output", out, expected[rows], tolerance(cpu_dtype))


@pytest.mark.parametrize("slot", [-1, 2])
def test_a_slot_outside_the_cache_is_refused(slot):
    qkv, past = torch.ones(1, 3, 48), torch.zeros(2, 5, 3, 32)
    with pytest.raises(IndexError):
        causal_attention_step(qkv, torch.tensor([slot]), past, torch.tensor([4]), 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"heads": 5}, "do not divide"),
        ({"scale": 0}, "scale must be positive"),
        ({"mask": torch.ones(2, 3, 4, dtype=torch.bool)}, "mask must have shape"),
        ({"heads": 2, "gate": torch.ones(2, 3, 3)}, "single head"),
    ],
)
def test_wrong_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        team_attention(torch.ones(2, 3, 48), **options)
