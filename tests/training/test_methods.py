"""Every method through what a run needs besides its numbers: resuming, graphs and export."""

import pytest
import torch

from tests.graph_stand_in import use_graph_stand_in
from tests.synthetic import small_spec
from tests.training.test_device_acting import DEVICE, assert_alike, new_actor, stretch
from tests.training.test_graphed_update import checked
from tests.training.test_resume import config, rows, until
from twgq_fast import Config, evaluate, export, make_env, resume, train
from twgq_fast.errors import UserError
from twgq_fast.models import Team, noise
from twgq_fast.models.networks import Networks
from twgq_fast.settings import merge

# Between them, each module that keeps state or draws noise, and each kind of mixer.
MIXES = [
    {"temporal": "attention", "graph_agents": "living", "mixer": "qplex"},
    {"temporal": "gru", "symmetric": True, "mixer": "vdn"},
    {"algo": "g2anet", "mixer": "iql"},
]
REST = [{"temporal": "uniform"}, {"algo": "commnet"}, {"algo": "dgn"}, {"algo": "dicg"}]


@pytest.mark.parametrize("settings", MIXES, ids=str)
def test_a_resumed_run_is_the_unbroken_run(tmp_path, settings):
    settings = config(**settings, steps=900, test_interval=400)
    whole = train(settings, tmp_path / "whole")
    until(500, train, settings, tmp_path / "broken")
    assert resume(tmp_path / "broken")["weights_sha256"] == whole["weights_sha256"]
    assert rows(tmp_path / "broken") == rows(tmp_path / "whole")


@pytest.mark.parametrize("settings", MIXES + REST, ids=str)
def test_the_acting_step_can_be_a_graph(device, monkeypatch, settings):
    settings = config(**settings, epsilon_start=0.3, precision="fp32", kernels="triton")
    expected = stretch(new_actor("host", None, settings)[0], 9)
    if DEVICE.type == "cpu":
        use_graph_stand_in(monkeypatch)
    assert_alike(stretch(new_actor("host", DEVICE, settings, graphs=True)[0], 9), expected)


@pytest.mark.parametrize("settings", [MIXES[0], MIXES[2], {"algo": "dgn"}], ids=str)
def test_the_update_can_be_a_graph(device, monkeypatch, settings):
    if device.type == "cpu":
        use_graph_stand_in(monkeypatch)
    checked(device, **settings)


def test_noise_is_uniform_and_unrelated_between_steps_and_seeds():
    cpu = torch.device("cpu")
    keys = [noise.stream_keys(seed, 1, cpu) + torch.arange(2001) for seed in (0, 1)]
    first, second = (noise.uniform(k, 50) for k in keys)
    assert 0 < first.min() < first.max() < 1
    assert (first.flatten().sort()[0] - torch.linspace(0, 1, first.numel())).abs().max() < 0.006
    for a, b in (first, second), (first[1:], first[:-1]), (first[:, 1:], first[:, :-1]):
        assert torch.corrcoef(torch.stack([a.flatten(), b.flatten()]))[0, 1].abs() < 0.012


def test_g2anet_is_noisy_only_while_it_explores():
    spec = small_spec()
    agent = Networks(spec, Config(map="3m", algo="g2anet")).agent
    inputs, slots = torch.ones(8, spec.n_agents, spec.input_dim), torch.arange(8)
    for explores in (False, True):
        q = agent.step(inputs, slots, agent.new_memory(8, explores=explores))
        assert torch.allclose(q, q[:1], atol=1e-6) != explores


@pytest.mark.parametrize("name", ["2m_vs_1z", "2s3z", "MMM2"])
def test_life_sight_and_the_allies_state_agree_with_the_units(name):
    env = make_env(name, 16)
    env.reset()
    agents, cases = env.spec.n_agents, set()
    for _ in range(40):
        step, units = env.step(env.random_actions()), env.units()[:, :agents]
        team, alive = Team(step.obs, env.spec), units[..., 2] > 0
        near = torch.cdist(units[..., :2].double(), units[..., :2].double()) < 9
        seen = near & alive[:, None] & alive[..., None] | torch.eye(agents, dtype=torch.bool)
        allies = step.state[:, : agents * env.spec.ally_state_dim].unflatten(1, (agents, -1))
        assert torch.equal(team.alive(), alive)
        assert torch.equal(team.visible(), seen)
        assert torch.equal(allies[..., 0], step.obs[..., env.spec.health_at])
        cases |= set(alive.flatten().tolist())
    assert cases == {False, True}


@pytest.mark.parametrize(("algo", "theirs"), [("vdn", "vdn"), ("iql", "iql"), ("qplex", "iql")])
def test_an_agent_that_does_not_communicate_is_exported(tmp_path, algo, theirs):
    train(config(algo=algo, steps=300, precision="fp32"), tmp_path)
    written = export(tmp_path)
    assert f"--config={theirs} " in written.pymarl_command
    scores = [evaluate(p, map_name="3m", episodes=20) for p in (tmp_path, written.agent)]
    assert scores[0]["test_return"] == scores[1]["test_return"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"algo": "qmix", "temporal": "gru"}, "temporal is for twgq's graph"),
        ({"algo": "dgn", "communication": "dicg"}, "dgn has its own communication"),
        ({"algo": "vdn", "mixer": "qplex"}, "vdn has its own mixer"),
        ({"receptive_field": 15}, "choose 4, 8, 16 or 32"),
        ({"receptive_field": 8, "temporal": "gru"}, "receptive_field is for tcn"),
        ({"receptive_field": 8, "dilations": [1]}, "say different things"),
        ({"temporal": "attention", "temporal_width": 18}, "heads cannot share"),
        ({"graph_agents": "visible"}, "does not tell who sees whom"),
    ],
)
def test_settings_that_cannot_take_effect_are_refused(settings, message):
    with pytest.raises(UserError, match=message):
        Networks(small_spec(), Config(map="3m", **settings))


def test_a_receptive_field_and_dilations_each_replace_the_others_saved_value():
    saved = Config(map="3m", receptive_field="32").model_dump(mode="json")
    assert saved["dilations"] == [1, 2, 4, 8]
    assert Config(**merge(saved, {"receptive_field": 8})).dilations == (1, 2)
    assert Config(**merge(saved, {"dilations": [3]})).receptive_field is None
