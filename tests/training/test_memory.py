import re
from dataclasses import replace

import pytest
import torch

from tests.training.test_resume import config
from twgq_fast import Config, evaluate, make_env, resume, train
from twgq_fast.errors import TrainingError, UserError
from twgq_fast.models.networks import Networks
from twgq_fast.sweeps.demand import Estimator
from twgq_fast.training import hardware, memory
from twgq_fast.training.checkpoint import Checkpoint
from twgq_fast.training.episode import step_bytes
from twgq_fast.training.observer import Observer
from twgq_fast.training.recorder import Recorder
from twgq_fast.training.replay import Replay


def test_replay_grows_with_the_steps_played():
    spec = make_env("27m_vs_30m").spec
    recorder, replay = Recorder(spec, 1, torch.bfloat16), Replay(2, torch.device("cpu"), 0)
    for steps in (180, 20, 80):
        recorder.steps[0] = steps
        replay.add(recorder.episode(0, bootstraps=False, won=False))
    tensors = [t for e in replay.episodes for t in (e.obs, e.state, e.avail_actions, e.actions)]
    held = sum(tensor.untyped_storage().nbytes() for tensor in tensors) + 4 * 100
    assert held == replay.nbytes == 100 * step_bytes(spec, torch.bfloat16)
    assert 5000 * held / 2 < 5e9


@pytest.mark.parametrize(
    ("settings", "culprit"),
    [
        ({"replay_episodes": 10**6, "steps": 10**9}, "replay_episodes"),
        ({"batch_size": 1024}, "batch_size"),
        ({"num_envs": 4096}, "num_envs"),
    ],
)
def test_a_run_that_cannot_fit_is_refused_with_a_value_that_does(
    tmp_path, monkeypatch, settings, culprit
):
    class Started(Observer):
        def started(self, *_):
            raise InterruptedError

    monkeypatch.setattr(memory, "available_memory", lambda: 8 * 10**9)
    with pytest.raises(UserError, match=rf"8.0 GB is available; lower {culprit} to") as refusal:
        train(Config(map="27m_vs_30m", device="cpu", **settings), tmp_path)
    assert not any(tmp_path.iterdir())
    fits = int(re.search(r"to (\d+) or less", str(refusal.value))[1])
    with pytest.raises(InterruptedError):
        train(
            Config(map="27m_vs_30m", device="cpu", **settings | {culprit: fits}),
            tmp_path,
            observer=Started(),
        )


def test_on_a_gpu_the_recorder_is_counted_there_and_in_full():
    settled, machine = hardware.resolve(Config(map="MMM2", device="cpu"))
    spec = make_env("MMM2").spec
    recorder = (spec.episode_limit + 1) * step_bytes(spec, torch.float32)
    host, gpu = memory.slot_bytes(settled, spec, replace(machine, device=torch.device("cuda")))
    assert 20 * host < recorder < gpu < 1.2 * recorder
    host, gpu = memory.slot_bytes(settled, spec, machine)
    assert gpu == 0 < recorder / 2 < host < recorder


# Each environment's keys and values take 180 steps × 27 agents × 512 float32 numbers.
ATTENTION = {"map": "27m_vs_30m", "temporal": "attention", "temporal_width": 256}
ATTENTION |= {"device": "cpu", "precision": "fp32"}
CACHE = 180 * 27 * 512 * 4


@pytest.mark.parametrize(
    ("settings", "caches", "advice"),
    [
        ({"test_episodes": 101}, 100, r"lower test_episodes to \d+ or less"),
        ({"test_episodes": 1000}, 255, r"lower test_episodes to \d+ or less"),
        ({"stop_at_win_rate": 0.9}, 256, "unset stop_at_win_rate"),
        ({"stop_at_win_rate": 0.9, "test_episodes": 256}, 255, "unset stop_at_win_rate"),
    ],
)
def test_attentions_cache_is_counted_for_the_tests(tmp_path, monkeypatch, settings, caches, advice):
    small = ATTENTION | {"steps": 10, "num_envs": 1, "test_episodes": 1}
    base, more = Config(**small), Config(**small | settings)
    demand = Estimator(has_gpus=False, is_local=False).demand
    assert demand(more).memory - demand(base).memory == pytest.approx(caches * CACHE, rel=0.25)
    monkeypatch.setattr(memory, "available_memory", lambda: 12 * 10**8)
    with pytest.raises(UserError, match=advice):
        train(more, tmp_path)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(("device", "copies"), [("cpu", 2), ("cuda", 4)])
def test_a_worker_has_a_cache_for_the_actor_and_one_for_the_tests(device, copies):
    settled, machine = hardware.resolve(Config(**ATTENTION))
    spec, machine = make_env("27m_vs_30m").spec, replace(machine, device=torch.device(device))
    attending, forgetful = (
        sum(memory.slot_bytes(settled.model_copy(update=change), spec, machine))
        for change in ({"env": "smac"}, {"env": "smac", "temporal": "current"})
    )
    assert attending - forgetful == pytest.approx(copies * CACHE, rel=1e-3)


def test_attentions_cache_is_counted_in_an_evaluation(tmp_path, monkeypatch):
    settings, file = Config(**ATTENTION), tmp_path / "weights.safetensors"
    networks = Networks(make_env(settings.map).spec, settings)
    file.write_bytes(Checkpoint.of(networks, settings, 0).to_bytes())
    room = memory.RESERVE + memory.LIBRARIES + 2.5 * CACHE
    monkeypatch.setattr(memory, "available_memory", lambda: room)
    with pytest.raises(UserError, match="lower num_envs to 2 or less"):
        evaluate(file, device="cpu")
    assert evaluate(file, episodes=3, device="cpu", settings={"num_envs": 2})["episodes"] == 3


def test_a_short_run_needs_only_the_replay_it_can_fill(tmp_path):
    assert train(config(steps=100, replay_episodes=10**12), tmp_path)["status"] == "finished"


def test_replay_that_outgrows_the_estimate_stops_a_run_that_can_be_resumed(tmp_path, monkeypatch):
    class Shortage(Observer):
        def started(self, *_):
            patch.setattr(memory, "available_memory", lambda: 0)

    with monkeypatch.context() as patch:
        patch.setattr(memory, "RESERVE", 8 * 100_000)
        with pytest.raises(TrainingError, match=r"resume with --set replay_episodes=\d+"):
            train(config(), tmp_path, observer=Shortage())
    assert len(list(tmp_path.glob("checkpoints/*/replay-*"))) == 1
    assert resume(tmp_path, settings={"replay_episodes": 5})["status"] == "finished"


@pytest.mark.parametrize(
    ("own", "folder", "limit", "usage", "stat"),
    [
        ("0::/", "", "memory.max", "memory.current", "inactive_file"),
        ("0::/jobs/7/step", "jobs/7", "memory.max", "memory.current", "active_file"),
        (
            "4:memory:/job",
            "memory/job",
            "memory.limit_in_bytes",
            "memory.usage_in_bytes",
            "total_inactive_file",
        ),
    ],
)
def test_a_containers_limit_counts_but_not_its_page_cache(
    tmp_path, own, folder, limit, usage, stat
):
    (group := tmp_path / folder).mkdir(parents=True, exist_ok=True)
    (tmp_path / "own").write_text(own + "\n")
    (group / usage).write_text("700\n")
    (group / "memory.stat").write_text(f"anon 500\n{stat} 200\n")
    (group / limit).write_text("1000\n")
    assert memory.available_memory(tmp_path, tmp_path / "own") == 500
    (group / limit).write_text("max\n")
    assert memory.available_memory(tmp_path, tmp_path / "own") > 10**8
