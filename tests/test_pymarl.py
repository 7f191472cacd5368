"""PyMARL's agents in and out, against plain modules with PyMARL's names."""

import json
import shlex
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from bench.fidelity.real_game import RECORDINGS
from tests import test_cli
from twgq_fast import Config, evaluate, export, make_env
from twgq_fast.envs.simulator import SimulatorEnv
from twgq_fast.errors import TrainingError, UserError
from twgq_fast.models.agent import Agent
from twgq_fast.models.networks import Networks
from twgq_fast.training import environments, hardware, pymarl_export, pymarl_files
from twgq_fast.training.checkpoint import Checkpoint
from twgq_fast.training.policy import Policy
from twgq_fast.training.pymarl_agent import PymarlAgent

POLICIES = RECORDINGS / "policies"
OBS, ACTIONS, AGENTS, STATE = 30, 9, 3, 48  # of 3m
twgq = test_cli.twgq


class PlainAgent(nn.Module):
    def __init__(self, inputs=OBS + ACTIONS + AGENTS, width=64, actions=ACTIONS, seed=0):
        super().__init__()
        torch.manual_seed(seed)
        self.fc1 = nn.Linear(inputs, width)
        self.rnn = nn.GRUCell(width, width)
        self.fc2 = nn.Linear(width, actions)
        self.fc2.bias.data.zero_()  # or one action would win whatever the input

    @torch.no_grad()
    def forward(self, inputs, hidden):
        hidden = self.rnn(self.fc1(inputs).relu().flatten(0, 1), hidden)
        return self.fc2(hidden).unflatten(0, inputs.shape[:2]), hidden


class PlainFeedForward(PlainAgent):
    def __init__(self, inputs, width, actions):
        super().__init__(inputs, width, actions)
        self.rnn = nn.Linear(width, width)

    @torch.no_grad()
    def forward(self, inputs, hidden):
        return self.fc2(self.rnn(self.fc1(inputs).relu()).relu()), None


class PlainMixer(nn.Module):
    def __init__(self, width, hyper):
        super().__init__()

        def two_layers(hidden, outputs):
            return nn.Sequential(nn.Linear(STATE, hidden), nn.ReLU(), nn.Linear(hidden, outputs))

        self.hyper_w_1 = two_layers(hyper, AGENTS * width)
        self.hyper_w_final = two_layers(hyper, width)
        self.hyper_b_1 = nn.Linear(STATE, width)
        self.V = two_layers(width, 1)

    def forward(self, q, state):
        w1 = self.hyper_w_1(state).abs().view(len(q), AGENTS, -1)
        hidden = F.elu(torch.bmm(q[:, None], w1)[:, 0] + self.hyper_b_1(state))
        return (hidden * self.hyper_w_final(state).abs()).sum(1) + self.V(state)[:, 0]


def save(contents, path="agent.th", **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    torch.save(contents, path, **options)
    return path


def check_play(monkeypatch, weights, plain, map_name, *, last_action=True, agent_id=True):
    """Evaluate `weights`, then replay its actions and check that `plain` would take them too."""
    battles, taken, step = 12, [], SimulatorEnv.step
    with monkeypatch.context() as patch:
        patch.setattr(SimulatorEnv, "step", lambda env, a: taken.append(a.clone()) or step(env, a))
        result = evaluate(weights, map_name=map_name, episodes=battles, seed=3, device="cpu")
    env = make_env(map_name, battles, seed=3)
    view, hidden = env.reset(), None
    last = torch.zeros(view.avail_actions.shape)
    ids = torch.eye(env.spec.n_agents).expand(battles, -1, -1)
    playing, totals = torch.ones(battles, dtype=torch.bool), torch.zeros(3)
    for actions in taken:
        q, hidden = plain(
            torch.cat([view.obs, *[last] * last_action, *[ids] * agent_id], 2), hidden
        )
        best = q.where(view.avail_actions, -torch.inf).amax(2, keepdim=True)
        assert (best - q.gather(2, actions[..., None]))[playing].max() <= 1e-5
        view, last = env.step(actions), F.one_hot(actions, env.spec.n_actions).float()
        totals += torch.stack([view.won, view.reward, playing], 1)[playing].sum(0)
        playing &= ~(view.terminated | view.truncated)
    assert not playing.any()
    scores = [result["test_win_rate"], result["test_return"], result["test_length"]]
    assert scores == pytest.approx((totals / battles).tolist(), rel=1e-4)


@pytest.mark.parametrize(
    ("kind", "last_action", "agent_id", "width"),
    [
        (PlainAgent, True, True, 64),
        (PlainAgent, True, False, 7),
        (PlainAgent, False, True, 128),
        (PlainAgent, False, False, 272),
        (PlainFeedForward, False, True, 64),
    ],
)
def test_it_acts_as_the_plain_agent_does(monkeypatch, tmp_path, kind, last_action, agent_id, width):
    plain = kind(55 + last_action * 12 + agent_id * 5, width, actions=12)
    file = save(plain.state_dict(), tmp_path / "agent.th")
    check_play(monkeypatch, file, plain, "5m_vs_6m", last_action=last_action, agent_id=agent_id)


def test_an_agent_of_another_map_is_not_taken_for_one_without_its_id():
    weights = PlainAgent(OBS + AGENTS).state_dict()  # EPyMARL's inputs on 3m
    spec = replace(make_env("3m").spec, obs_dim=OBS + AGENTS)
    config = Config(map="other", algo="qmix")
    with pytest.raises(UserError, match=r"an agent for 3m\b.*--set obs_agent_id=false"):
        PymarlAgent.of("it", weights, {}).build(spec, config)
    PymarlAgent.of("it", weights, {"obs_agent_id": False}).build(spec, config)


@pytest.mark.skipif(not POLICIES.is_dir(), reason="the real game's policies are not here")
@pytest.mark.parametrize("file", sorted(POLICIES.glob("*.npz")), ids=lambda file: file.stem)
def test_a_real_policy_acts_as_it_does_in_pymarl(monkeypatch, file):
    weights, map_name = np.load(file), file.name.partition(".")[0]
    plain = PlainAgent(weights["fc1.weight"].shape[1], actions=len(weights["fc2.bias"]))
    plain.load_state_dict({key: torch.from_numpy(array) for key, array in weights.items()})
    check_play(monkeypatch, weights, plain, map_name)


@pytest.mark.parametrize("zipped", [True, False])
def test_a_file_saved_on_a_gpu_opens(monkeypatch, tmp_path, zipped):
    weights = PlainAgent().state_dict()
    with monkeypatch.context() as patch:
        patch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:7")
        file = save(weights, tmp_path / "agent.th", _use_new_zipfile_serialization=zipped)
    assert b"cuda:7" in file.read_bytes()
    torch.testing.assert_close(pymarl_files.read(file), weights, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("path", "step"), [("token", 1000), ("token/900", 900), ("token/900/agent.th", 900)]
)
def test_the_command_takes_a_file_or_either_folder(twgq, path, step):
    for name in ("900", "1000", "old"):
        save(PlainAgent().double().state_dict(), f"token/{name}/agent.th")
    status, out, _ = twgq("eval", path, "--map", "3M", "--episodes", 2, "--json")
    result = json.loads(out)
    assert (status, result["checkpoint"]) == (0, f"token/{step}/agent.th")
    assert (result["algo"], result["map"], result["env_steps"]) == ("pymarl", "3m", step)


def test_it_acts_in_float32_where_bf16_is_fast(monkeypatch):
    monkeypatch.setattr(hardware, "fast_bf16", lambda device: True)
    monkeypatch.setattr("twgq_fast.models.agent.PRODUCT_KERNELS", {torch.float32, torch.bfloat16})
    dtypes, step = set(), Agent.step
    monkeypatch.setattr(Agent, "step", lambda *args: dtypes.add(args[3].operands) or step(*args))
    evaluate(PlainAgent().bfloat16().state_dict(), map_name="3m", episodes=1, device="cpu")
    assert dtypes == {torch.float32}


def test_it_plays_in_the_game(tmp_path, monkeypatch, stand_in):
    stand_in()
    from tests.stand_in.client import open_bare

    monkeypatch.setattr(environments, "open_smac", open_bare)
    result = evaluate(PlainAgent().state_dict(), map_name="3m", env="smac", episodes=1)
    assert (result["env"], result["env_restarts"]) == ("smac", 0)
    assert result["test_length"] > 1


def test_a_setting_settles_what_the_sizes_leave_open():
    spec, config = replace(make_env("3m").spec, n_agents=ACTIONS), Config(map="9m", algo="qmix")
    plain, obs = PlainAgent(OBS + ACTIONS), torch.rand(1, ACTIONS, OBS)
    with pytest.raises(UserError, match="--set obs_last_action=true or --set obs_agent_id=true"):
        PymarlAgent.of("it", plain.state_dict(), {}).build(spec, config)
    for key, part in ("obs_last_action", 0), ("obs_agent_id", 1):
        agent = PymarlAgent.of("it", plain.state_dict(), {key: True}).build(spec, config)
        expected, _ = plain(torch.cat([obs, part * torch.eye(ACTIONS)[None]], 2), None)
        torch.testing.assert_close(Policy(agent, spec, 1).values(torch.tensor([0]), obs), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "add --map. Built-in maps that fit it: 3m\n"),
        ("--map 3n", "3n"),
        ("--map 8m", "of 80, 14 actions and 8 agents. Built-in maps that fit it: 3m\n"),
        ("--map 3m --set obs_agent_id=false", "fit 3m with obs_agent_id=False"),
        ("--map 3m --set obs_agent_id=maybe", "must be true or false"),
        ("--map 3m --set precision=bf16", "obs_last_action, obs_agent_id"),
    ],
)
def test_a_wrong_map_or_setting_is_named(twgq, options, message):
    status, out, error = twgq("eval", save(PlainAgent().state_dict()), *options.split())
    assert (status, out) == (2, "")
    assert message in error


def test_other_contents_are_refused_by_name(twgq):
    weights = PlainAgent().state_dict()
    ends = {key: weight for key, weight in weights.items() if key.startswith("fc")}
    for contents, message in [
        (PlainMixer(32, 64).state_dict(), "a mixer"),
        ({}, "VDN's mixer.th"),
        ({"state": {}, "param_groups": []}, "opt.th"),
        (ends | nn.Linear(64, 32).state_dict(prefix="rnn."), "rnn.weight has shape [32, 64]"),
        (nn.ModuleList([PlainAgent()]).state_dict(prefix="agents."), "rnn_ns"),
        (weights | {"layer_norm.weight": torch.ones(64)}, "use_layer_norm"),
        (weights | {"fc3.weight": torch.ones(64)}, "also has fc3.weight"),
        (ends, "lacks rnn.weight_ih"),
        (ends | nn.LSTMCell(64, 64).state_dict(prefix="rnn."), "has shape [256, 64]"),
        (weights | {"fc1.weight": torch.tensor(1.0)}, "not a matrix"),
        (weights | {"fc2.bias": torch.full([9], torch.nan)}, "fc2.bias has values that are not"),
        (weights | {"fc2.bias": [0.0] * 9}, "fc2.bias is not a dense tensor"),
        (weights | {"fc2.bias": torch.zeros(9, device="meta")}, "fc2.bias is not a dense tensor"),
        (torch.zeros(3), "holds a Tensor"),
        (nn.Linear(1, 1), "refers to torch.nn.modules.linear.Linear"),
    ]:
        status, _, error = twgq("eval", save(contents), "--map", "3m")
        assert status == 2
        assert message in error


@pytest.mark.parametrize("zipped", [True, False])
def test_code_in_a_file_is_never_run(twgq, monkeypatch, zipped):
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    save(
        PlainAgent().state_dict() | {"more": test_cli.Trap()}, _use_new_zipfile_serialization=zipped
    )
    status, _, error = twgq("eval", "agent.th", "--map", "3m")
    assert status == 2
    assert "code from a file is never run" in error
    assert not Path("sprung").exists()


@pytest.mark.parametrize("zipped", [True, False])
def test_a_file_cut_anywhere_is_refused(tmp_path, zipped):
    weights = PlainAgent(width=1).state_dict()
    file = save(weights, tmp_path / "agent.th", _use_new_zipfile_serialization=zipped)
    whole = file.read_bytes()
    for length in range(len(whole) - 1, -1, -13):
        file.write_bytes(whole[:length])
        with pytest.raises(UserError, match="cut short"):
            pymarl_files.read(file)


def test_the_old_format_keeps_types_views_and_parameters(tmp_path):
    table = torch.arange(24.0).reshape(4, 6)
    contents = {str(kind): table.to(kind) for kind in (torch.bfloat16, torch.int64, torch.bool)}
    contents |= {"view": table[1:, 2::2].T, "parameter": nn.Parameter(table), "none": torch.ones(0)}
    file = save(contents, tmp_path / "agent.th", _use_new_zipfile_serialization=False)
    torch.testing.assert_close(pymarl_files.read(file), contents, rtol=0, atol=0)


def write_run(folder, env_steps=1234, **settings):
    widths = {"hidden_width": 48, "mixer_width": 16, "hypernet_width": 24}
    config = Config(**{"map": "3m", "algo": "qmix", "precision": "fp32"} | widths | settings)
    networks = Networks(make_env("3m").spec, config)
    file = Path(folder, "checkpoints", "latest.safetensors")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(Checkpoint.of(networks, config, env_steps).to_bytes())
    return networks


def test_an_export_loads_as_pymarl_loads_it(tmp_path, monkeypatch):
    networks, folder = write_run(tmp_path), tmp_path / "pymarl" / "1234"
    assert export(tmp_path).agent == folder / "agent.th"
    assert list(folder.parent.iterdir()) == [folder]
    assert all(map(zipfile.is_zipfile, folder.iterdir()))
    agent, mixer = PlainAgent(width=48), PlainMixer(16, 24)
    agent.load_state_dict(torch.load(folder / "agent.th"))
    mixer.load_state_dict(torch.load(folder / "mixer.th"))
    check_play(monkeypatch, tmp_path, agent, "3m")
    check_play(monkeypatch, folder.parent, agent, "3m")
    q, state = torch.randn(5, AGENTS), torch.randn(5, STATE)
    torch.testing.assert_close(mixer(q, state), networks.mixer(q, state))
    mixer(q, state).sum().backward()
    for kind in (torch.optim.RMSprop, torch.optim.Adam):  # PyMARL's and EPyMARL's
        optimizer = kind([*agent.parameters(), *mixer.parameters()])
        optimizer.load_state_dict(torch.load(folder / "opt.th"))
        optimizer.step()


def test_export_prints_the_matching_settings(twgq, tmp_path):
    write_run("run", env="smac", env_args={"difficulty": 9, "step_mul": 4})
    status, out, _ = twgq("export", "run/checkpoints/latest.safetensors", "--out", "my models")
    pymarl, epymarl = (set(shlex.split(line)) for line in out.splitlines() if "main.py" in line)
    assert status == 0
    assert pymarl & epymarl >= {
        *("env_args.map_name=3m", "env_args.difficulty='9'", "env_args.step_mul=4"),
        *(f"checkpoint_path={tmp_path / 'my models'}", "load_step=1234", "evaluate=True"),
        *("mixing_embed_dim=16", "hypernet_embed=24", "env_args.state_last_action=True"),
    }
    assert "rnn_hidden_dim=48" in pymarl - epymarl
    assert {"hidden_dim=48", "use_rnn=True", "obs_last_action=True"} <= epymarl - pymarl


def test_export_adds_later_steps_and_never_overwrites(tmp_path):
    write_run(tmp_path)
    first = export(tmp_path).agent
    first.write_text("mine")
    with pytest.raises(UserError, match="never overwritten"):
        export(tmp_path)
    write_run(tmp_path, env_steps=5000)
    assert export(tmp_path).agent.parent == first.parent.with_name("5000")
    assert first.read_text() == "mine"


def test_a_run_folder_stays_one_when_exported_into(tmp_path):
    write_run(tmp_path)
    export(tmp_path, tmp_path)
    write_run(tmp_path, env_steps=5000)
    assert evaluate(tmp_path, episodes=1)["env_steps"] == 5000
    assert export(tmp_path, tmp_path).agent == tmp_path / "5000" / "agent.th"


def test_a_failed_export_leaves_no_step_folder(tmp_path, monkeypatch):
    def fill_up(path, data):
        if path.name == "opt.th":
            raise OSError(28, "No space left on device")
        path.write_bytes(data)

    write_run(tmp_path)
    monkeypatch.setattr(pymarl_export, "write_through", fill_up)
    with pytest.raises(TrainingError, match="No space left"):
        export(tmp_path)
    assert not any((tmp_path / "pymarl").iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("twgq", "whose agents communicate"),
        ("absent", "absent does not exist"),
        ("agent.th", "in PyMARL's format already"),
        ("qmix --out new.th", "--out names a folder"),
        ("qmix --out agent.th/models", "cannot create"),
    ],
)
def test_a_refused_export_writes_nothing(twgq, tmp_path, arguments, message):
    for algo in ("qmix", "twgq"):
        write_run(algo, algo=algo)
    save({})
    before = set(tmp_path.rglob("*"))
    status, out, error = twgq("export", *arguments.split())
    assert (status, out) == (2, "")
    assert message in error
    assert set(tmp_path.rglob("*")) == before
