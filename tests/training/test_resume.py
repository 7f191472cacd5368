import errno
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.pool.running import SMALL, wait_until
from tests.pool.toys import logged
from twgq_fast import Config, evaluate, resume, train
from twgq_fast.envs.simulator import SimulatorEnv
from twgq_fast.errors import TrainingError, UserError
from twgq_fast.training import checkpoint, hardware, replay_files, saved_state
from twgq_fast.training.observer import Observer

SETTINGS = SMALL | {
    "map": "3m",
    "steps": 3000,
    "sync": True,
    "device": "cpu",
    "threads": 1,
    "num_envs": 6,
    "test_interval": 500,
    "replay_episodes": 30,
    "target_update_episodes": 7,
    "epsilon_steps": 2000,
}
HERE = Path(__file__).parent


def config(**settings):
    return Config(**SETTINGS | settings)


def rows(folder):
    """The metrics, less those that depend on the clock."""
    timed = ("seconds", "per_second", "environments", "inference", "learner")
    return [
        {name: value for name, value in row.items() if not name.endswith(timed)}
        for row in logged(folder / "metrics.jsonl")
    ]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class Stopper(Observer):
    def __init__(self, steps):
        self.steps, self.stop, self.warnings = steps, threading.Event(), []

    def advanced(self, env_steps):
        if env_steps >= self.steps:
            self.stop.set()

    def warned(self, message):
        self.warnings.append(message)


def until(steps, run, *arguments, **options):
    stopper = Stopper(steps)
    return run(*arguments, observer=stopper, stop=stopper.stop, **options)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    return folder, train(config(), folder)


@pytest.fixture
def finished(unbroken, tmp_path):
    return shutil.copytree(unbroken[0], tmp_path / "run")


def assert_same_run(folder, unbroken):
    summary = json.loads((folder / "summary.json").read_text())
    for key in ("weights_sha256", "env_steps", "updates", "replayed_steps", "test_return"):
        assert summary[key] == unbroken[1][key]
    assert rows(folder) == rows(unbroken[0])
    events = EventAccumulator(str(folder)).Reload().Scalars("test_return")
    assert [event.step for event in events] == [row["env_steps"] for row in rows(folder)]


@pytest.mark.parametrize(
    "settings",
    [
        {"normalize_rewards": True},
        {"algo": "qmix", "preset": "paper", "map": "2s3z", "precision": "fp32", "steps": 2400},
    ],
)
def test_a_run_stopped_again_and_again_is_the_unbroken_one(tmp_path, monkeypatch, settings):
    monkeypatch.setattr(replay_files, "FILE_BYTES", 50_000)
    whole = train(config(**settings), tmp_path / "whole")
    until(1, train, config(**settings), folder := tmp_path / "run")
    for steps in (500, 501, 1700):
        assert until(steps, resume, folder)["status"] == "interrupted"
    assert resume(folder)["train_seconds"] > logged(folder / "metrics.jsonl")[-2]["train_seconds"]
    assert_same_run(folder, (tmp_path / "whole", whole))
    assert len(list(folder.glob("checkpoints/state-*"))) == 2


# Forks a run for each line of input, which spares each the import of torch.
SERVER = """
import json, os, sys
from twgq_fast import Config, resume, train
for line in sys.stdin:
    if not (pid := os.fork()):
        folder, settings = json.loads(line)
        print(os.getpid(), flush=True)
        resume(folder) if os.path.exists(folder) else train(Config(**settings), folder)
        os._exit(0)
    # Not reaped, so that its number stays its own.
    print(os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT).si_status, flush=True)
"""


def test_a_run_killed_at_any_moment_resumes_to_the_unbroken_one(tmp_path, unbroken):
    folder, rng, kills = tmp_path / "run", random.Random(0), {"saving": 0, "other": 0}
    request = json.dumps([str(folder), SETTINGS | {"checkpoint_seconds": 0.02}])
    partial = folder / "checkpoints" / "state.partial"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", SERVER], **pipes) as server:
        while not (folder / "summary.json").exists():
            before = {*folder.glob("checkpoints/state-*")}
            print(request, file=server.stdin, flush=True)
            pid = int(server.stdout.readline())
            wait_until(lambda old=before: {*folder.glob("checkpoints/state-*")} - old)
            time.sleep(rng.uniform(0, 0.03))
            deadline = time.monotonic() + 0.2 * (kills["saving"] <= kills["other"])
            while not partial.exists() and time.monotonic() < deadline:
                pass
            os.kill(pid, signal.SIGKILL)
            assert int(server.stdout.readline()) in (0, signal.SIGKILL)
            kills["saving" if partial.exists() else "other"] += 1
    assert min(kills.values()) >= 1
    resume(folder)
    assert_same_run(folder, unbroken)


def test_a_run_killed_before_its_first_save_starts_over(tmp_path, unbroken):
    (tmp_path / "checkpoints").mkdir()
    shutil.copy(unbroken[0] / "config.yaml", tmp_path)
    resume(tmp_path)
    assert_same_run(tmp_path, unbroken)


def test_more_steps_extend_a_finished_run(tmp_path, unbroken):
    first = train(config(steps=1500), tmp_path)
    before = contents(tmp_path)
    assert resume(tmp_path) == resume(tmp_path, steps=1500) == first
    assert contents(tmp_path) == before
    resume(tmp_path, steps=3000)
    assert_same_run(tmp_path, unbroken)
    assert "steps: 3000\n" in (tmp_path / "config.yaml").read_text()


def test_an_asynchronous_run_resumes_with_its_pace(tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "IN_TURN_CORES", 0)
    until(1000, train, config(sync=False, updates_per_episode=1, num_envs=32), tmp_path)
    resume(tmp_path)
    assert [row["env_steps"] // 500 for row in rows(tmp_path)] == [*range(7)]
    for row in rows(tmp_path)[1:]:
        assert row["updates"] == row["episodes"] - 3
        assert row["policy_lag_max"] <= 16


@pytest.mark.parametrize("how", ["left out", "deleted"])
def test_without_replay_learning_waits_for_a_new_batch(tmp_path, how):
    settings = {"steps": 500, "updates_per_episode": 1, "checkpoint_replay": how == "deleted"}
    first = train(config(**settings), tmp_path)
    files = list(tmp_path.glob("checkpoints/*/replay-*"))
    assert bool(files) == (how == "deleted")
    for file in files:
        file.unlink()
    for steps in (first["env_steps"] + 1, 800, 1200):
        summary = resume(tmp_path, steps=steps, settings={"checkpoint_replay": True})
    assert summary["updates"] == summary["episodes"] - 2 * 3


@pytest.mark.parametrize("writes", range(7))
def test_a_full_disk_leaves_the_saved_states_whole(tmp_path, monkeypatch, unbroken, writes):
    until(1000, train, config(), tmp_path)
    before, left = contents(tmp_path / "checkpoints"), iter(range(writes))

    def fsync(_):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(TrainingError, match=r"cannot write .*No space left"):
            until(1100, resume, tmp_path)
    newest = max(path.parent for path in before if path.name == "state.safetensors")
    assert contents(newest).items() <= before.items()
    assert not list(tmp_path.rglob("*.partial"))
    resume(tmp_path)
    assert_same_run(tmp_path, unbroken)


def test_training_goes_on_during_a_save_and_stops_if_that_fails(tmp_path, monkeypatch):
    progress = Stopper(1000)

    def slow_and_full(episodes):
        assert progress.stop.wait(60)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(replay_files.episode, "join", slow_and_full)
    with pytest.raises(TrainingError, match="No space left"):
        train(config(steps=10**6, num_envs=1, checkpoint_seconds=1e-9), tmp_path, observer=progress)


@pytest.mark.parametrize("name", ["state", "weights", "replay-0000"])
def test_a_damaged_state_gives_way_to_the_one_before(tmp_path, unbroken, name):
    until(1000, train, config(), tmp_path)
    file = max(tmp_path.glob(f"checkpoints/state-*/{name}.safetensors"))
    file.write_bytes(file.read_bytes()[:-9])
    with (tmp_path / "metrics.jsonl").open("a") as metrics:
        metrics.write('{"env_ste')
    resume(tmp_path, observer=(observer := Stopper(10**9)))
    assert str(file) in observer.warnings[0]
    assert not file.exists()
    assert_same_run(tmp_path, unbroken)


def test_battles_that_other_rules_play_differently_start_afresh(finished, monkeypatch):
    repeat = SimulatorEnv.repeat
    monkeypatch.setattr(SimulatorEnv, "repeat", lambda env, o, *rest: repeat(env, o + 1, *rest))
    resume(finished, steps=3500)
    for episode in saved_state.StateStore(finished / "checkpoints").load(print).replay():
        health = episode.state[:, [0, 4, 8]]
        assert (health[0] == 1).all()
        assert (health.diff(dim=0) <= 0).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"steps": 2000}, "new total, and it has played 3,0"),
        ({"steps": 4000, "hidden_width": 32}, "hidden_width was 16, and cannot change"),
        ({"steps": 4000, "num_envs": 2}, "num_envs was 6"),
        ({"steps": 4000, "device": "cuda:99"}, "torch cannot find"),
    ],
)
def test_a_refused_resume_changes_nothing(finished, settings, message):
    before = contents(finished)
    with pytest.raises(UserError, match=message):
        resume(finished, settings=settings)
    assert contents(finished) == before


def test_a_run_that_is_still_going_cannot_be_resumed(tmp_path):
    class Intruder(Observer):
        def tested(self, row):
            resume(tmp_path)

    with pytest.raises(UserError, match="still going"):
        train(config(), tmp_path, observer=Intruder())


def test_ctrl_c_saves_before_it_interrupts_a_python_program(tmp_path, unbroken):
    class Keyboard(Observer):
        def advanced(self, env_steps):
            signal.raise_signal(signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        train(config(), tmp_path, observer=Keyboard())
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert '"interrupted"' in (tmp_path / "summary.json").read_text()


def test_the_best_policy_survives_a_resume(finished):
    best = finished / "checkpoints" / "best.safetensors"
    unbeatable = replace(checkpoint.load(best), env_steps=1, score=(1, 99))
    best.write_bytes(unbeatable.to_bytes())
    resume(finished, steps=3600)
    assert checkpoint.load(best).env_steps == 1


def test_init_from_starts_a_new_run_at_the_weights(tmp_path, unbroken):
    summary = train(config(init_from=unbroken[0], steps=1, seed=5), tmp_path / "new")
    assert (summary["updates"], summary["weights_sha256"]) == (0, unbroken[1]["weights_sha256"])
    assert rows(tmp_path / "new")[0]["epsilon"] == 0.05
    assert config(init_from="x", epsilon_start=0.5).epsilon_start == 0.5
    for settings, message in [
        ({"dilations": (1, 2, 8)}, r"other networks; set dilations=\[1, 2, 4\]"),
        ({"map": "8m"}, "trained on 3m"),
    ]:
        with pytest.raises(UserError, match=message):
            train(config(init_from=unbroken[0], **settings), tmp_path / "refused")
    assert not (tmp_path / "refused").exists()


def test_a_run_of_format_1_is_not_restarted_over_its_results(tmp_path):
    folder = shutil.copytree(HERE / "format_1", tmp_path / "run")
    before = contents(folder)
    with pytest.raises(UserError, match="--init-from"):
        resume(folder)
    assert contents(folder) == before


def test_a_run_folder_of_format_2_still_resumes(tmp_path):
    """Released files: never regenerate them."""
    folder = shutil.copytree(HERE / "format_2", tmp_path / "run")
    before = json.loads((folder / "summary.json").read_text())
    summary = resume(folder, steps=before["env_steps"] + 300)
    assert summary["updates"] == (summary["episodes"] - 15) // 4 > before["updates"]
    assert evaluate(folder, episodes=100)["test_win_rate"] > 0.6
