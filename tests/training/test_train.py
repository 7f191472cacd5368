import json
import threading
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.graph_stand_in import use_graph_stand_in
from twgq_fast import Config, evaluate, train
from twgq_fast.errors import TrainingError, UserError
from twgq_fast.settings import gather_config
from twgq_fast.training import checkpoint, hardware, tester, tracing
from twgq_fast.training.graphs import GraphPool
from twgq_fast.training.hardware import Machine
from twgq_fast.training.learner import Learner
from twgq_fast.training.loop import Observer
from twgq_fast.training.replay import Replay
from twgq_fast.training.trial import Score

SHORT = {"map": "3m", "steps": 1200, "batch_size": 4, "test_interval": 500, "test_episodes": 4}


def short(**settings):
    return Config(**SHORT | {"num_envs": 4} | settings)


def metrics(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


@pytest.fixture
def actor_thread(monkeypatch):
    """Give the actor a thread of its own, as on a machine with more than two cores."""
    monkeypatch.setattr(hardware, "IN_TURN_CORES", 0)


def test_asynchronous_training_learns_to_win_3m(tmp_path, actor_thread):
    config = Config(map="3m", steps=800_000, stop_at_win_rate=0.9)
    summary = train(config, tmp_path)
    assert max(row.get("policy_lag", 0) for row in metrics(tmp_path)) > 0
    assert summary["status"] == "reached_win_rate"
    assert metrics(tmp_path)[0]["test_win_rate"] < 0.5
    assert evaluate(tmp_path, episodes=300, seed=1)["test_win_rate"] > 0.7


def test_run_folder_holds_the_whole_record(tmp_path):
    summary = train(short(), tmp_path)
    assert summary == json.loads((tmp_path / "summary.json").read_text())
    assert 1200 <= summary["env_steps"] < 1260
    assert 0 < summary["train_seconds"] < summary["wall_seconds"]
    assert summary["env_restarts"] == 0
    assert summary["versions"]["torch"] == torch.__version__
    assert summary["updates"] * 4 <= summary["replayed_steps"] <= summary["updates"] * 4 * 60

    rows = metrics(tmp_path)
    assert [row["env_steps"] // 500 for row in rows] == [0, 1, 2, 2]
    assert rows[-1]["test_return"] == summary["test_return"]
    for name in ("loss", "td_error", "grad_norm", "edge_weight_std", "env_steps_per_second"):
        assert rows[1][name] > 0
    events = EventAccumulator(str(tmp_path)).Reload().Scalars("test_return")
    assert [event.step for event in events] == [row["env_steps"] for row in rows]
    assert [event.value for event in events] == pytest.approx([row["test_return"] for row in rows])

    latest = checkpoint.load(tmp_path / "checkpoints" / "latest.safetensors")
    assert latest.weights_sha256() == summary["weights_sha256"]
    best = max(reversed(rows), key=lambda row: (row["test_win_rate"], row["test_return"]))
    assert checkpoint.load(tmp_path / "checkpoints/best.safetensors").env_steps == best["env_steps"]


@pytest.mark.parametrize("precision", ["auto", "fp32"])
def test_sync_run_repeats_bit_for_bit_from_its_config_file(tmp_path, precision):
    first = train(short(sync=True, precision=precision, seed=3), tmp_path / "first")
    saved = tmp_path / "first" / "config.yaml"
    again = train(gather_config(saved, {}, []), tmp_path / "again")
    other = train(gather_config(saved, {"seed": 4}, []), tmp_path / "other")
    assert first["weights_sha256"] == again["weights_sha256"] != other["weights_sha256"]
    assert first["test_return"] == again["test_return"]


def test_tests_do_not_disturb_training(tmp_path):
    often = train(short(sync=True, test_interval=100), tmp_path / "often")
    seldom = train(short(sync=True, test_episodes=9), tmp_path / "seldom")
    assert often["weights_sha256"] == seldom["weights_sha256"]


@pytest.mark.parametrize("sync", [False, True])
@pytest.mark.parametrize(("num_envs", "ratio", "lag"), [(1, 1, 16), (32, 2, 3), (8, 0.25, 0)])
def test_updates_per_episode_and_policy_lag_are_held(
    tmp_path, actor_thread, sync, num_envs, ratio, lag
):
    config = short(sync=sync, num_envs=num_envs, updates_per_episode=ratio, max_policy_lag=lag)
    train(config, tmp_path)
    for row in metrics(tmp_path)[1:]:
        assert row["updates"] == int((row["episodes"] - 3) * ratio)
        assert row["policy_lag"] <= row["policy_lag_max"] <= (0 if sync else lag)


def test_on_two_cores_the_actor_and_the_learner_take_turns(tmp_path):
    summary = train(short(threads=2, device="cpu"), tmp_path)
    assert summary["learner_threads"] == 2
    assert {row["policy_lag_max"] for row in metrics(tmp_path)[1:]} == {0}


def test_target_networks_are_copied_on_schedule(tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(Learner, "update_target", lambda self: calls.append(self))
    summary = train(short(target_update_episodes=7), tmp_path)
    assert len(calls) == summary["episodes"] // 7


def test_stopping_saves_the_run_and_restores_the_process(tmp_path):
    stop, threads = threading.Event(), torch.get_num_threads()

    class Stopper(Observer):
        def advanced(self, env_steps):
            if env_steps > 300:
                stop.set()

    summary = train(short(steps=10**9, threads=1), tmp_path, observer=Stopper(), stop=stop)
    assert summary["status"] == "interrupted"
    assert evaluate(tmp_path, episodes=1)["env_steps"] == summary["env_steps"] <= 360
    assert torch.get_num_threads() == threads
    assert "actor" not in [thread.name for thread in threading.enumerate()]


def test_a_diverged_run_stops_and_keeps_its_last_good_checkpoint(tmp_path, monkeypatch):
    add = Replay.add
    monkeypatch.setattr(Replay, "add", lambda self, e: add(self, replace(e, reward=e.reward / 0)))
    with pytest.raises(TrainingError, match="no longer finite"):
        train(short(), tmp_path)
    assert evaluate(tmp_path, episodes=1)["env_steps"] == 0


def test_an_existing_folder_or_file_is_never_overwritten(tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    for out in (tmp_path, tmp_path / "config.yaml"):
        with pytest.raises(UserError, match="never overwritten"):
            train(short(), out)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_default_folders_never_collide(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folders = {train(short(steps=1, algo="qmix"))["run_folder"] for _ in range(3)}
    assert len(folders) == len(list(tmp_path.glob("runs/3m-qmix-seed0-*/summary.json"))) == 3


def test_each_stage_has_an_nvtx_range(tmp_path, monkeypatch):
    nvtx = pytest.importorskip("nvtx")
    names, annotate = set(), nvtx.annotate
    monkeypatch.setattr(tracing.nvtx, "annotate", lambda n, **k: names.add(n) or annotate(n, **k))
    train(short(steps=400), tmp_path)
    assert {"act", "environment", "sample", "forward", "backward", "optimizer", "test"} <= names


TINY = {"steps": 60, "batch_size": 1, "num_envs": 1, "test_episodes": 1, "sync": True}


def test_training_runs_on_the_triton_kernels_in_graphs(tmp_path, device, monkeypatch):
    if device.type == "cpu":
        use_graph_stand_in(monkeypatch)
        monkeypatch.setattr(hardware, "Machine", lambda **m: Machine(**m | {"graphs": True}))
    captured, capture = set(), GraphPool.capture
    monkeypatch.setattr(
        GraphPool, "capture", lambda pool, name, *a: captured.add(name) or capture(pool, name, *a)
    )
    small = {"dilations": [1], "graph_layers": 1, "hidden_width": 16, "temporal_width": 16}
    config = short(**TINY | {"steps": 1}, **small, kernels="triton", device=device.type)
    summary = train(config.model_copy(update={"updates_per_episode": 1}), tmp_path)
    assert (summary["kernels"], summary["updates"], len(captured)) == ("triton", 1, 2)
    assert metrics(tmp_path)[-1]["grad_norm"] > 0
    assert metrics(tmp_path)[-1]["edge_weight_std"] > 0


def test_a_kernel_that_disagrees_stops_the_run_before_it_starts(tmp_path, device, monkeypatch):
    from twgq_kernels.gcn import reference

    honest = reference.forward
    monkeypatch.setattr(reference, "forward", lambda *a, **k: 1.5 * honest(*a, **k))
    with pytest.raises(TrainingError, match=r"(?s)graph_conv.*kernels=torch"):
        train(
            short(**TINY, updates_per_episode=1, kernels="triton", device=device.type),
            tmp_path / "run",
        )
    assert not (tmp_path / "run").exists()


def test_a_lucky_test_does_not_stop_the_run(tmp_path, monkeypatch):
    def lucky(player, episodes, seed):
        win_rate = 1.0 if episodes == SHORT["test_episodes"] else 0.8
        return Score(episodes=episodes, win_rate=win_rate, mean_return=0, mean_length=1)

    monkeypatch.setattr(tester, "play", lucky)
    assert train(short(stop_at_win_rate=0.9), tmp_path / "high")["status"] == "finished"
    assert train(short(stop_at_win_rate=0.8), tmp_path / "low")["status"] == "reached_win_rate"


def test_a_run_folder_of_format_1_still_opens():
    """Released files: never regenerate them."""
    folder = Path(__file__).parent / "format_1"
    assert evaluate(folder, episodes=100)["test_win_rate"] > 0.6
    assert gather_config(folder / "config.yaml", {}, []).hidden_width == 16
