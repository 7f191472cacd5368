"""The reference's less obvious lines, against the same thing written entry by entry."""

import math

import pytest
import torch

from tests.synthetic import battles, smac_like_spec, small_spec
from twgq_fast.models.reference import TemporalLayer
from twgq_fast.models.reference.communication import G2anet
from twgq_fast.models.reference.presence import living, seeing
from twgq_fast.models.reference.temporal import sinusoids
from twgq_fast.training.reference import reference_inputs


def test_reference_temporal_layer_is_a_causal_conv1d():
    torch.manual_seed(0)
    layer, u = TemporalLayer(8, dilation=2).double(), torch.randn(1, 9, 3, 8).double()
    kernel = layer.conv.weight.view(8, 3, 8).transpose(1, 2).flip(-1)
    past = torch.nn.functional.pad(u[0].permute(1, 2, 0), (4, 0))
    v = torch.conv1d(past, kernel, layer.conv.bias, dilation=2).relu().permute(2, 0, 1)
    torch.testing.assert_close(layer(u), u + layer.residual(v))


def test_positions_alternate_sines_and_cosines():
    expected = [math.sin(3), math.cos(3), math.sin(3 / 100), math.cos(3 / 100)]
    assert sinusoids(4, 4)[3].tolist() == pytest.approx(expected)


def test_an_agent_sees_those_whose_block_opens_with_a_flag():
    spec = smac_like_spec(3)
    x = torch.zeros(3, spec.input_dim)
    x[0, 5] = x[1, 2] = x[2, 5] = 1  # the blocks are at 2 and 5
    x[:, [3, 4, 6, 7]] = 1
    assert seeing(spec, x).tolist() == [[1, 0, 1], [1, 1, 0], [0, 1, 1]]


@pytest.mark.parametrize("spec", [small_spec(5), smac_like_spec(5)], ids=["plain", "smac"])
def test_random_battles_have_dead_and_unseen_agents(spec):
    episodes = battles(spec, [20, 20, 20, 20])
    x = torch.cat([reference_inputs(episode) for episode in episodes])
    can_act = torch.cat([episode.avail_actions[..., 1:].any(-1) for episode in episodes])
    assert torch.equal(living(spec, x), can_act)
    assert 0.3 < can_act.float().mean() < 0.9
    assert 0.3 < seeing(spec, x).float().mean() < 0.8


def test_g2anets_message_is_the_sum_over_gumbel_softmax_gates():
    torch.manual_seed(0)
    module, x = G2anet(16).double(), torch.randn(4, 16).double()
    gumbels = -0.02 * (-torch.rand(4, 4, 2).double().log()).log()  # small, to keep gates soft
    message = module.message(x, gumbels[..., 1] - gumbels[..., 0])
    for i in range(4):
        others = [j for j in range(4) if j != i]
        z, _ = module.pairs(torch.stack([torch.cat([x[i], x[j]]) for j in others]))
        gates = ((module.gate(z) + gumbels[i, others]) / 0.01).softmax(-1)[:, 1]
        alpha = (module.key(x[others]) @ module.query(x[i]) / math.sqrt(32)).softmax(0)
        torch.testing.assert_close(message[i], (gates * alpha) @ module.value(x[others]).relu())
