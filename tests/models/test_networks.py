import pytest
import torch

from tests.synthetic import (
    random_episodes,
    reference_twin,
    reference_weights,
    relative_error,
    small_spec,
)
from twgq_fast import Config
from twgq_fast.models.networks import Networks
from twgq_fast.models.reference import TemporalLayer
from twgq_fast.training.batch import pack
from twgq_fast.training.reference import ReferenceLearner, reference_inputs


def unroll(agent, episodes):
    batch = pack(episodes)
    q, logits = agent(batch.inputs, batch.position, batch.lengths)
    return q.split(batch.lengths)[: len(episodes)], logits


@pytest.mark.parametrize("agents", [1, 2, 5])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"algo": "qmix"},
        {"hidden_width": 24, "temporal_width": 40, "dilations": [3, 1], "graph_layers": 1},
    ],
)
def test_packed_agent_matches_reference(agents, settings):
    spec, config = small_spec(agents), Config(map="3m", **settings)
    networks = Networks(spec, config)
    reference = reference_twin(networks, spec, config).double().agent
    episodes = random_episodes(spec, [1, 20, 3, 17])
    for episode, q in zip(episodes, unroll(networks.agent, episodes)[0], strict=True):
        assert relative_error(q, reference(reference_inputs(episode)[None].double())[0]) < 2e-6


@pytest.mark.parametrize("algo", ["twgq", "qmix"])
def test_stepping_any_slots_equals_the_whole_sequence(algo):
    torch.manual_seed(0)
    spec = small_spec()
    agent = Networks(spec, Config(map="3m", algo=algo)).agent
    episodes = random_episodes(spec, [18, 1, 5, 20, 2, 9, 16, 4, 11])
    expected, _ = unroll(agent, episodes)
    # Three slots each play three episodes, and a random subset of them steps at a time.
    plans = [[(e, t) for e in range(s, 9, 3) for t in range(episodes[e].steps)] for s in range(3)]
    memory = agent.new_memory(3)
    while any(plans):
        slots = [s for s in torch.randperm(3).tolist() if plans[s]][: torch.randint(1, 4, ())]
        moves = [plans[s].pop(0) for s in slots]
        fresh = [s for s, (_, t) in zip(slots, moves, strict=True) if t == 0]
        memory.reset(torch.tensor(fresh, dtype=torch.int64))
        inputs = torch.stack([reference_inputs(episodes[e])[t] for e, t in moves])
        q = agent.step(inputs, torch.tensor(slots), memory)
        assert relative_error(q, torch.stack([expected[e][t] for e, t in moves])) < 2e-6


def test_reference_temporal_layer_is_a_causal_conv1d():
    torch.manual_seed(0)
    layer, u = TemporalLayer(8, dilation=2).double(), torch.randn(1, 9, 3, 8).double()
    kernel = layer.conv.weight.view(8, 3, 8).transpose(1, 2).flip(-1)
    past = torch.nn.functional.pad(u[0].permute(1, 2, 0), (4, 0))
    v = torch.conv1d(past, kernel, layer.conv.bias, dilation=2).relu().permute(2, 0, 1)
    torch.testing.assert_close(layer(u), u + layer.residual(v))


@pytest.mark.parametrize("agents", [3, 10, 27])
def test_adjacency_rows_start_with_a_sum_near_two(agents):
    spec = small_spec(agents)
    _, logits = unroll(Networks(spec, Config(map="3m")).agent, random_episodes(spec, [16]))
    others = logits.sigmoid() * (1 - torch.eye(agents))
    assert 1 + others.sum(-1).mean().item() == pytest.approx(2 - 1 / agents, abs=0.15)


def test_every_layer_starts_at_the_references_scale():
    torch.manual_seed(0)
    spec, config = small_spec(10), Config(map="3m")
    expected = ReferenceLearner(spec, config).state_dict()
    for name, weight in reference_weights(Networks(spec, config)).items():
        if weight.numel() >= 32:
            assert 0.8 < weight.abs().max() / expected[name].abs().max() < 1.2, name


def test_team_value_rises_with_each_agents_value():
    torch.manual_seed(0)
    spec = small_spec(4)
    q = (3 * torch.randn(200, 4)).requires_grad_()
    Networks(spec, Config(map="3m")).mixer(q, torch.randn(200, spec.state_dim)).sum().backward()
    assert (q.grad > 0).all()


def test_building_networks_leaves_the_global_random_stream_alone():
    before = torch.get_rng_state()
    Networks(small_spec(), Config(map="3m"), seed=5)
    assert torch.equal(torch.get_rng_state(), before)
