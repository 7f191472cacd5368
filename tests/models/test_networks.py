import pytest
import torch

from tests.models.methods import AGENTS, METHODS, config_of, telling_networks, with_every_team
from tests.reference_weights import reference_weights
from tests.synthetic import (
    battles,
    gate_noise,
    random_episodes,
    reference_twin,
    relative_error,
    smac_like_spec,
    small_spec,
)
from twgq_fast import Config
from twgq_fast.errors import UserError
from twgq_fast.models.networks import Networks
from twgq_fast.training.batch import pack
from twgq_fast.training.reference import ReferenceLearner, pad_episodes, reference_inputs

DRAWS = 4


def unroll(agent, episodes, keys=None, *, rounded=False, dtype=torch.float32):
    batch = pack(episodes, rounded=rounded)
    q, logits = agent(batch.inputs.to(dtype), batch.position, batch.lengths, keys)
    return q.split(batch.lengths)[: len(episodes)], logits


def agent_errors(spec, config, *, noisy=False, **options):
    """Each episode's relative error in its Q-values."""
    networks = telling_networks(spec, config)
    episodes = battles(spec, [1, 20, 3, 16], bootstrapping=[1])
    keys = torch.arange(len(pack(episodes, rounded=True).inputs)) if noisy else None
    reference = reference_twin(networks, spec, config).double().agent
    noise = gate_noise(keys, episodes) if noisy else None
    expected = reference(pad_episodes(episodes, torch.float64).inputs, noise)
    values, _ = unroll(networks.agent, episodes, keys, rounded=True, **options)
    return [relative_error(q, e[: len(q)]) for q, e in zip(values, expected, strict=True)]


@with_every_team(AGENTS)
def test_packed_agent_matches_reference(spec, config):
    assert max(agent_errors(spec, config)) < 2e-6


@pytest.mark.parametrize("agents", [1, 2, 5])
def test_packed_agent_matches_reference_at_other_depths(agents):
    config = config_of("twgq", hidden_width=24, temporal_width=40, dilations=[3, 1], graph_layers=1)
    assert max(agent_errors(small_spec(agents), config)) < 2e-6


@with_every_team(["g2anet"])
def test_noisy_gates_match_reference(spec, config):
    assert max(agent_errors(spec, config, noisy=True)) < 2e-6


@pytest.mark.parametrize("method", AGENTS)
def test_bf16_values_stay_close(method):
    errors = agent_errors(smac_like_spec(5), config_of(method), dtype=torch.bfloat16)
    assert 1e-5 < max(errors) < 0.01


@with_every_team(AGENTS)
def test_stepping_any_slots_equals_the_whole_sequence(spec, config):
    torch.manual_seed(0)
    agent = telling_networks(spec, config).agent
    episodes = battles(spec, [18, 1, 5, 20, 2, 9, 3, 4, 11])
    expected, _ = unroll(agent, episodes)
    seen = [reference_inputs(episode) for episode in episodes]
    # Three slots each play three episodes, and a random subset of them steps at a time.
    plans = [[(e, t) for e in range(s, 9, 3) for t in range(episodes[e].steps)] for s in range(3)]
    memory = agent.new_memory(3)
    while any(plans):
        slots = [s for s in torch.randperm(3).tolist() if plans[s]][: torch.randint(1, 4, ())]
        moves = [plans[s].pop(0) for s in slots]
        fresh = [s for s, (_, t) in zip(slots, moves, strict=True) if t == 0]
        memory.reset(torch.tensor(fresh, dtype=torch.int64))
        q = agent.step(torch.stack([seen[e][t] for e, t in moves]), torch.tensor(slots), memory)
        assert relative_error(q, torch.stack([expected[e][t] for e, t in moves])) < 2e-6


def test_a_graph_of_visible_agents_is_refused_where_sight_is_unknown():
    with pytest.raises(UserError, match="who sees whom"):
        Networks(small_spec(), config_of("visible"))


@pytest.mark.parametrize("agents", [3, 10, 27])
def test_adjacency_rows_start_with_a_sum_near_two(agents):
    spec = small_spec(agents)
    _, logits = unroll(Networks(spec, Config(map="3m")).agent, random_episodes(spec, [16]))
    others = logits.sigmoid() * (1 - torch.eye(agents))
    assert 1 + others.sum(-1).mean().item() == pytest.approx(2 - 1 / agents, abs=0.15)


@pytest.mark.parametrize("method", METHODS)
def test_every_layer_starts_at_the_references_scale(method):
    spec, config = smac_like_spec(10), config_of(method)
    torch.manual_seed(0)
    # Small layers need several draws to show their range.
    ours = [reference_weights(Networks(spec, config, seed)) for seed in range(DRAWS)]
    theirs = [ReferenceLearner(spec, config).state_dict() for _ in range(DRAWS)]
    for name in ours[0]:
        actual, expected = (torch.stack([w[name] for w in draws]) for draws in (ours, theirs))
        if actual.numel() >= 32:
            largest = expected.abs().max().item()
            assert actual.abs().max().item() == pytest.approx(largest, rel=0.2), name


def test_building_networks_leaves_the_global_random_stream_alone():
    before = torch.get_rng_state()
    Networks(small_spec(), Config(map="3m"), seed=5)
    assert torch.equal(torch.get_rng_state(), before)
