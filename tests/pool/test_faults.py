"""Workers that fail, and trainers that do."""

import os
import signal
import subprocess
import sys
import time
from collections import Counter
from itertools import islice
from pathlib import Path

import psutil
import pytest

from tests.pool.running import is_alive, pool_of, saved_replay, toy_config, views, wait_until
from tests.pool.toys import Counting, Faulty, is_whole, logged, strike
from twgq_fast import evaluate, resume, train
from twgq_fast.errors import TrainingError

CAUSES = {
    "raise": "OSError: the game is gone",
    "exit": "exit code 7",
    "segfault": "signal 11",
    "hang": "no reply within step_timeout",
    "freeze": "no reply within step_timeout",
    "smac": "(0, True, {})",
    "nan": "not finite",
}


@pytest.mark.parametrize("kind", CAUSES)
def test_a_failed_worker_is_replaced_with_its_game(tmp_path, kind):
    def factory(seed):
        return Faulty(seed, tmp_path, [kind], step=seed == 0, length=9)

    with pool_of(factory, num_envs=1, step_timeout=0.5) as pool:
        first, second, third = islice(views(pool), 3)
        old_game, new_game = logged(tmp_path / "games")
        wait_until(lambda: not is_alive(old_game))
        assert is_alive(new_game)
        _, fault, launch = pool.supervisor.events
    assert second.restarted.item()
    assert not (second.terminated | second.truncated | third.restarted).item()
    assert (first.state[0, 0], second.state[0, 0]) == (fault["seed"], launch["seed"]) == (0, 1)
    assert fault["phase"] == "step"
    assert CAUSES[kind] in fault["cause"]
    wait_until(lambda: not is_alive(new_game))


def test_an_episode_outlives_a_failure_in_the_reset_after_it(tmp_path):
    options = {"folder": str(tmp_path), "kinds": ["hang"], "reset": 1, "length": 2}
    with pool_of(Faulty, num_envs=1, env_args=options, reset_timeout=0.5) as pool:
        *_, last = islice(views(pool), 3)
        assert "reset_timeout" in pool.supervisor.events[1]["cause"]
    assert (last.terminated & last.won & ~last.restarted).item()
    assert last.state[0, :3].tolist() == [1, 1, 0]


def test_a_pause_of_the_trainer_is_no_fault():
    with pool_of(lambda seed: Counting(seed, seconds=0.15), num_envs=1, step_timeout=1) as pool:
        steps = views(pool)
        assert not len(pool.step(next(steps).avail_actions.byte().argmax(-1)).slots)
        time.sleep(1.2)
        next(views(pool))
        assert pool.supervisor.restarts == 0


def test_a_run_survives_every_kind_of_fault_with_whole_episodes(tmp_path):
    options = {"folder": str(tmp_path), "kinds": list(CAUSES), "launch": 0.1, "reset": 0.03}
    config = toy_config(
        steps=2500,
        num_envs=4,
        test_interval=500,
        test_episodes=8,
        env_args=options | {"step": 0.01},
        launch_timeout=3,
        reset_timeout=1,
        step_timeout=1,
    )
    summary = train(config, tmp_path / "run", env_factory=Faulty)
    replay = saved_replay(tmp_path / "run")
    assert len(replay) == summary["episodes"]
    assert all(map(is_whole, replay))
    for row in logged(tmp_path / "run" / "metrics.jsonl"):
        assert row["test_win_rate"] == row.get("train_win_rate", 1) == 1  # a broken one is not won
    injected = Counter(phase for phase, _ in logged(tmp_path / "faults"))
    # Each worker may have hung too late to be noticed.
    assert 20 < injected.total() - 4 <= summary["env_restarts"]
    assert injected["step"] - 4 <= summary["broken_episodes"] < summary["env_restarts"]
    assert evaluate(tmp_path / "run", episodes=30, env_factory=Faulty)["test_win_rate"] == 1
    wait_until(lambda: not any(map(is_alive, logged(tmp_path / "games"))))


def test_repeated_launch_failures_stop_a_run_that_can_be_resumed(tmp_path):
    class Fragile(Counting):
        def reset(self):
            if self.episode == 10 and not (tmp_path / "mended").exists():
                (tmp_path / "broken").touch()
            if (tmp_path / "broken").exists():
                strike("exit")
            super().reset()

    config = toy_config(launch_attempts=2, num_envs=1)
    with pytest.raises(TrainingError, match=r"(?s)2 times in a row.*exit code 7.*out of minerals"):
        train(config, tmp_path / "run", env_factory=Fragile)
    assert len(saved_replay(tmp_path / "run")) > 0
    (tmp_path / "broken").rename(tmp_path / "mended")
    summary = resume(tmp_path / "run", env_factory=Fragile)
    assert (summary["status"], summary["env_restarts"]) == ("finished", 3)


def test_a_factory_that_hangs_or_raises_is_reported(tmp_path):
    config = toy_config(launch_attempts=1, launch_timeout=2)
    with pytest.raises(TrainingError, match="no reply within launch_timeout, 2 s"):
        train(config, tmp_path, env_factory=lambda: time.sleep(600))
    with pytest.raises(TrainingError, match=r"(?s)game is gone.*Traceback.*in strike"):
        train(toy_config(launch_attempts=1), tmp_path, env_factory=lambda: strike("raise"))


def test_environments_that_never_finish_an_episode_stop_the_run(tmp_path):
    options = {"folder": str(tmp_path), "kinds": ["raise"], "step": 1}
    with pytest.raises(TrainingError, match="24 times without finishing an episode"):
        train(toy_config(env_args=options), tmp_path / "run", env_factory=Faulty)


SCRIPT = """
import sys
from tests.pool.running import toy_config
from tests.pool.toys import Faulty
from twgq_fast import train

options = {"folder": sys.argv[1], "kinds": ["hang", "freeze"], "step": float(sys.argv[2])}
config = toy_config(steps=10**9, num_envs=4, env_args=options)
train(config, sys.argv[1] + "/run", env_factory=Faulty)
"""


def start_trainer(folder, fault_rate):
    (folder / "tmp").mkdir(parents=True)
    return subprocess.Popen(
        [sys.executable, "-c", SCRIPT, folder, str(fault_rate)],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"TMPDIR": str(folder / "tmp")},
    )


def test_a_killed_trainer_leaves_nothing_and_spares_other_runs(tmp_path):
    segments = set(Path("/dev/shm").glob("*"))
    killed, spared = start_trainer(tmp_path / "killed", 1), start_trainer(tmp_path / "spared", 0)
    try:
        wait_until(lambda: len(logged(tmp_path / "killed" / "faults")) == 4)
        wait_until(lambda: len(logged(tmp_path / "spared" / "games")) == 4)
        families = [psutil.Process(p.pid).children(recursive=True) for p in (killed, spared)]
        assert [len(family) for family in families] == [9, 9]  # reaper, workers and games
        killed.kill()
        wait_until(lambda: not any(is_alive(process.pid) for process in families[0]))
        assert not list((tmp_path / "killed" / "tmp").glob("twgq-*"))
        assert set(Path("/dev/shm").glob("*")) <= segments
        assert all(is_alive(process.pid) for process in families[1])

        spared.terminate()
        assert spared.wait(60) == -signal.SIGTERM
        wait_until(lambda: not any(is_alive(process.pid) for process in families[1]))
        summary = (tmp_path / "spared" / "run" / "summary.json").read_text()
        assert '"status": "interrupted"' in summary
        assert '"env_restarts": 0' in summary
    finally:
        for trainer in killed, spared:
            trainer.kill()
            trainer.wait()
