"""Acting as on a GPU, against the CPU's. Without a GPU, the graphs are the stand-in's."""

import copy
from dataclasses import replace

import pytest
import torch

from tests.graph_stand_in import use_graph_stand_in
from tests.synthetic import small_spec
from tests.training.test_resume import config, rows, until
from twgq_fast import evaluate, make_env, resume, train
from twgq_fast.envs import device_simulator
from twgq_fast.envs.device_simulator import DeviceSimulator
from twgq_fast.envs.scenario import load_scenario
from twgq_fast.errors import TrainingError
from twgq_fast.models.networks import Networks
from twgq_fast.training import actor, environments, episode, hardware, player, startup, tester
from twgq_fast.training.acting_check import Erratic, check_acting
from twgq_fast.training.actor import Actor
from twgq_fast.training.policy import Policy
from twgq_fast.training.recorder import Recorder
from twgq_fast.training.streams import Lane, Mailbox
from twgq_fast.training.trial import Trial

CPU = torch.device("cpu")
DEVICE = torch.device("cuda", 0) if torch.cuda.is_available() else CPU
QMIX = config(algo="qmix", epsilon_start=0.3, epsilon_end=0.3, bootstrap_timeouts=True)
on_gpu = pytest.mark.skipif(DEVICE == CPU, reason="needs a GPU")
without_gpu = pytest.mark.skipif(DEVICE != CPU, reason="bit for bit only on one device")


@pytest.fixture(autouse=True)
def stand_in_graphs(monkeypatch):
    if DEVICE == CPU:
        use_graph_stand_in(monkeypatch)


def open_env(kind, device):
    """Three environments. Those of a kind play alike on every device, and None is the CPU's own."""
    if kind == "host":
        return Erratic(replace(small_spec(), episode_limit=6), 3)
    if device is None:
        return make_env("3m", 3)
    if device != CPU and not device_simulator.usable(device):
        pytest.skip("the CUDA simulator is not built")
    return DeviceSimulator(load_scenario("3m"), 3, 0, device)


def new_actor(kind, device=None, settings=QMIX, *, graphs=False):
    env = open_env(kind, device)
    if device is None:
        settings = settings.model_copy(update={"kernels": "torch"})
    agent = Networks(env.spec, settings).agent.to(device or CPU)
    return Actor(env, agent, settings, torch.float16, 0, graphs=graphs), agent


def stretch(acting, steps):
    ended = [one for _ in range(steps) for one in acting.step()]
    memory = {name: tensor.cpu() for name, tensor in acting.player.memory().items()}
    return episode.join(ended), memory


def assert_alike(actual, expected):
    torch.testing.assert_close(actual[0], expected[0], rtol=0, atol=0)
    torch.testing.assert_close(actual[1], expected[1], rtol=0, atol=1e-4)


@pytest.mark.parametrize(("kind", "graphs"), [("host", True), ("sim", True), ("sim", False)])
def test_a_device_plays_the_cpus_episodes(kind, graphs):
    expected = stretch(new_actor(kind)[0], 70)
    assert_alike(stretch(new_actor(kind, DEVICE, graphs=graphs)[0], 70), expected)


def test_the_graph_holds_the_triton_kernels(device):
    settings = config(kernels="triton", dilations=(1, 2), epsilon_start=0.3)
    expected = stretch(new_actor("host", None, settings)[0], 12)
    assert_alike(stretch(new_actor("host", DEVICE, settings, graphs=True)[0], 12), expected)


def test_a_trial_shares_the_environments_with_the_actors_graph():
    def shared(device, graphs):
        acting, agent = new_actor("host", device, graphs=graphs)
        acting.trial = Trial(player.make_player(agent, acting.player.env, graphs=graphs), 7)
        return acting.trial, stretch(acting, 60)

    (trial, played), (plain, expected) = shared(DEVICE, True), shared(None, False)
    assert trial.score == plain.score is not None
    assert_alike(played, expected)


@pytest.mark.parametrize("to_device", [False, True])
def test_battles_saved_on_one_device_go_on_on_the_other(to_device):
    actors = [new_actor("sim")[0], new_actor("sim", DEVICE, graphs=True)[0]]
    first, second = actors if to_device else reversed(actors)
    while not first.step():  # so that a slot's memory has only just been cleared
        pass
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    second.version = first.version
    assert_alike(stretch(second, 40), stretch(first, 40))


@without_gpu
def test_a_whole_run_with_graphs_is_the_plain_run(tmp_path, monkeypatch):
    settings = config(algo="qmix", steps=700, test_interval=300)
    plain = train(settings, tmp_path / "plain")
    score = evaluate(tmp_path / "plain", episodes=5)
    made = []

    def with_graphs(*arguments, graphs):
        made.append(player.make_player(*arguments, graphs=True))
        return made[-1]

    monkeypatch.setattr(environments, "simulates_on_device", lambda config, machine: True)
    for module in (actor, tester):
        monkeypatch.setattr(module, "make_player", with_graphs)
    until(400, train, settings, tmp_path / "graphs")
    assert resume(tmp_path / "graphs")["weights_sha256"] == plain["weights_sha256"]
    assert rows(tmp_path / "graphs") == rows(tmp_path / "plain")
    assert [type(one) for one in made] == [player.ResidentPlayer] * 4  # tests keep their graph
    assert evaluate(tmp_path / "plain", episodes=5) == score


def test_an_unavailable_action_on_the_device_stops_the_run(monkeypatch):
    choose = Policy.choose
    monkeypatch.setattr(Policy, "choose", lambda *arguments: choose(*arguments) * 0)
    with pytest.raises(TrainingError, match="unavailable action"):
        stretch(new_actor("sim", DEVICE, graphs=True)[0], 2)


def check(kind):
    settings, machine = hardware.resolve(QMIX.model_copy(update={"device": str(DEVICE)}))
    check_acting(settings, open_env(kind, DEVICE), replace(machine, graphs=True))


@pytest.mark.parametrize("kind", ["host", "sim"])
def test_the_start_up_check_passes_and_draws_no_shared_random_number(kind):
    before = torch.get_rng_state()
    check(kind)
    assert torch.equal(torch.get_rng_state(), before)


def skip_third(honest):
    calls = iter(range(10**6))
    return lambda *arguments: None if next(calls) == 2 else honest(*arguments)


def late_by_one(honest):
    given = []
    return lambda lane, new, weights: given.append(new) or honest(lane, given[-2:][0], weights)


def overwritten(honest):
    def hand_over(lane, tensors):
        next(iter(tensors)).zero_()

    return hand_over


FAULTS = {
    "stale weights": (Lane, "receive", late_by_one),
    "a lost upload": (Mailbox, "upload", skip_third),
    "a lost download": (Mailbox, "download", lambda honest: lambda box: None),
    "an episode's memory reused": (Lane, "hand_over", overwritten),
    "no resets in the graph": (Policy, "reset", lambda honest: lambda *arguments: None),
    "no recording in the graph": (Recorder, "write", lambda honest: lambda *arguments: None),
}


@pytest.mark.parametrize("kind", ["host", "sim"])
@pytest.mark.parametrize("fault", FAULTS)
def test_the_start_up_check_catches(monkeypatch, kind, fault):
    def faulty_with_graphs(*arguments, graphs):
        if graphs:
            owner, name, spoil = FAULTS[fault]
            monkeypatch.setattr(owner, name, spoil(getattr(owner, name)))
        return player.make_player(*arguments, graphs=graphs)

    monkeypatch.setattr(actor, "make_player", faulty_with_graphs)
    with pytest.raises(TrainingError, match="cuda_graphs=false"):
        check(kind)


def test_a_failed_check_stops_the_run_before_it_starts(tmp_path, monkeypatch):
    def with_graphs(settings, env, machine):
        check_acting(settings, env, replace(machine, graphs=True))

    monkeypatch.setattr(startup, "check_acting", with_graphs)
    monkeypatch.setattr(Mailbox, "upload", skip_third(Mailbox.upload))
    with pytest.raises(TrainingError, match="acting as a CUDA graph"):
        train(QMIX, tmp_path / "run")
    assert not (tmp_path / "run").exists()


@on_gpu
@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (torch.cuda.Stream, "wait_event"),
        (torch.cuda.Stream, "synchronize"),
        (torch.Tensor, "record_stream"),
    ],
)
def test_the_start_up_check_catches_streams_that_do_not_wait(monkeypatch, owner, name):
    monkeypatch.setattr(owner, name, lambda *arguments: None)
    with pytest.raises(TrainingError, match="cuda_graphs=false"):
        check("host")


@on_gpu
def test_the_actor_does_not_wait_for_the_learners_stream():
    acting, _ = new_actor("sim", DEVICE, graphs=True)
    stretch(acting, 70)  # which loads the kernels and fills the allocator's cache
    torch.cuda._sleep(4 * 10**9)
    for _ in range(5):
        acting.step()
    assert not torch.cuda.current_stream().query()


@on_gpu
@pytest.mark.parametrize("cuda_simulator", [False, True])
@pytest.mark.parametrize("cuda_graphs", [False, True])
def test_a_sync_run_on_a_gpu_resumes_to_the_unbroken_one(tmp_path, cuda_graphs, cuda_simulator):
    settings = config(device="cuda", cuda_graphs=cuda_graphs, cuda_simulator=cuda_simulator)
    whole = train(settings, tmp_path / "whole")
    until(1000, train, settings, tmp_path / "run")
    assert resume(tmp_path / "run")["weights_sha256"] == whole["weights_sha256"]
