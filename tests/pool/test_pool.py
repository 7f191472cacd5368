"""Workers that behave: what reaches the learner, and who waits for whom."""

import sys
import threading
import time
from collections import Counter
from itertools import islice

import pytest
import torch

from tests.pool.running import pool_of, saved_replay, toy_config, views
from tests.pool.toys import LIMIT, Counting, is_whole, logged
from twgq_fast import Config, evaluate, resume, train
from twgq_fast.errors import UserError
from twgq_fast.models.agent import Agent
from twgq_fast.training import memory
from twgq_fast.training.learner import Learner
from twgq_fast.training.observer import Observer


@pytest.mark.parametrize("num_envs", [1, 8, 32])
def test_episodes_are_whole_and_earn_the_same_updates(tmp_path, num_envs):
    config = toy_config(num_envs=num_envs, steps=1500, test_interval=500, updates_per_episode=0.5)
    summary = train(config, tmp_path, env_factory=Counting)
    rows = logged(tmp_path / "metrics.jsonl")
    for row in rows[1:]:
        assert row["updates"] == (row["episodes"] - 3) // 2
        assert row.get("policy_lag_max", 0) <= 16
    assert {row["test_win_rate"] for row in rows} == {1}
    replay = saved_replay(tmp_path)
    assert len(replay) == summary["episodes"]
    assert all(map(is_whole, replay))
    launches = logged(tmp_path / "workers.jsonl")
    assert len({launch["seed"] for launch in launches}) == len(launches) <= num_envs
    assert {int(e.state[0, 0]) for e in replay} <= {launch["seed"] % 100 for launch in launches}


def test_a_slow_environment_holds_up_no_other():
    with pool_of(lambda seed: Counting(seed, seconds=0.5 * (seed == 0)), num_envs=3) as pool:
        steps = Counter()
        for view in views(pool):
            steps.update(view.slots.tolist())
            if min(steps[1], steps[2]) >= 100:
                break
    assert steps[0] < 20


def test_a_sync_run_steps_all_together_and_repeats(tmp_path):
    config = toy_config(sync=True, num_envs=3, test_interval=100)
    first, again = (train(config, tmp_path / name, env_factory=Counting) for name in "ab")
    assert first["weights_sha256"] == again["weights_sha256"]
    assert first["updates"] > 0


def test_workers_do_not_import_torch():
    def factory():
        assert "torch" not in sys.modules
        return Counting(0)

    with pool_of(factory, launch_attempts=1) as pool:
        assert next(views(pool)).restarted.all()


def test_a_fresh_environment_is_never_reset_twice():
    class Once(Counting):
        def reset(self):
            assert self.episode != 1 or self.time == self.length
            super().reset()

    with pool_of(Once, num_envs=1, env_args={"length": 9}) as pool:
        for steps, episode in [(0, 1), (3, 1), (3, 2), (0, 3)]:
            first, *_ = islice(views(pool), steps + 1)
            assert first.restarted.all()
            assert first.state[0, 1:3].tolist() == [episode, 0]
        assert pool.supervisor.restarts == 0


@pytest.mark.parametrize(
    ("ending", "terminated"),
    [
        ((0, True, {}), True),  # no crash, since this is not SMAC
        ((0, True, {"episode_limit": True}), False),
        ((0, False, {}), False),  # it runs into its limit
        ((None, [0, 0], True, False, {}), True),
        ((None, [0, 0], False, True, {}), False),
    ],
)
def test_endings_are_told_apart(ending, terminated):
    class Ending(Counting):
        def step(self, actions):
            self.time += 1
            return ending if self.time == LIMIT else (1, False, {})

    with pool_of(Ending, num_envs=1) as pool:
        *_, before, last = islice(views(pool), LIMIT + 1)
    assert not (before.terminated | before.truncated | last.restarted).any()
    assert (last.terminated.item(), last.truncated.item()) == (terminated, not terminated)
    assert last.state[0, 1:3].tolist() == [2, 0]
    assert terminated or last.final_state[0, 1:3].tolist() == [1, LIMIT]


def slowed(method, seconds):
    return lambda *arguments: (time.sleep(seconds), method(*arguments))[1]


@pytest.mark.parametrize("slow", ["environments", "inference", "learner"])
def test_metrics_name_the_bottleneck(tmp_path, monkeypatch, slow):
    options = {"seconds": 0.03 * (slow == "environments"), "length": 3}
    if slow == "inference":
        monkeypatch.setattr(Agent, "step", slowed(Agent.step, 0.03))
    if slow == "learner":
        monkeypatch.setattr(Learner, "update", slowed(Learner.update, 0.1))
    config = toy_config(
        steps=120, test_interval=30, env_args=options, max_policy_lag=1, updates_per_episode=0.5
    )
    train(config, tmp_path, env_factory=Counting)
    row = logged(tmp_path / "metrics.jsonl")[2]
    shares = {name: value for name, value in row.items() if name.startswith("bottleneck_")}
    assert max(shares, key=shares.get) == f"bottleneck_{slow}"
    assert sum(shares.values()) == pytest.approx(1)


def test_default_workers_follow_cores_and_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "available_cores", lambda: 3)
    assert Config(map="toy", env="smac").num_envs is None
    for gigabytes, workers in [(100, 6), (6, 4), (0.1, 1)]:
        monkeypatch.setattr(memory, "available_memory", lambda size=gigabytes: size * 2**30)
        assert memory.default_workers(2**30, []) == workers
    monkeypatch.setattr(memory, "available_memory", lambda: 2**40)
    train(toy_config(num_envs=None, steps=1), tmp_path, env_factory=Counting)
    assert "num_envs: 6\n" in (tmp_path / "config.yaml").read_text()


def test_an_interrupted_run_skips_its_test_and_resumes_with_new_seeds(tmp_path):
    stop = threading.Event()

    class Stopper(Observer):
        def advanced(self, env_steps):
            if env_steps > 100:
                stop.set()

    first = train(toy_config(), tmp_path, env_factory=Counting, observer=Stopper(), stop=stop)
    assert (first["status"], first["test_win_rate"]) == ("interrupted", None)
    result = evaluate(tmp_path, episodes=3, env_factory=Counting, settings={"env_args.length": 7})
    assert (result["env_steps"], result["test_length"]) == (first["env_steps"], 7)
    with pytest.raises(UserError, match="needs env_factory"):
        resume(tmp_path)
    before = saved_replay(tmp_path)
    summary = resume(tmp_path, env_factory=Counting, settings={"num_envs": 3})
    assert summary["status"] == "finished"
    after = saved_replay(tmp_path)
    assert all(map(is_whole, after))
    assert all(torch.equal(a.obs, b.obs) for a, b in zip(before, after, strict=False))
    seeds = [launch["seed"] for launch in logged(tmp_path / "workers.jsonl")]
    assert len(set(seeds)) == len(seeds) > 2


class Unpicklable:
    def __init__(self):
        self.lock = threading.Lock()

    def __call__(self):
        return Counting(0)


@pytest.mark.parametrize(
    ("factory", "settings", "message"),
    [
        (object, {}, "not a PyMARL-style environment: it lacks get_env_info"),
        (Unpicklable(), {}, "cannot be sent to other processes"),
        (Counting(0), {}, "must be a function or class"),
        (Counting, {"env": "sim"}, "set env to 'factory'"),
        (Counting, {"num_envs": 4096}, "lower num_envs to"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(tmp_path, monkeypatch, factory, settings, message):
    monkeypatch.setattr(memory, "available_memory", lambda: 2**33)
    with pytest.raises(UserError, match=message):
        train(toy_config(**settings), tmp_path / "run", env_factory=factory)
    assert not any(tmp_path.iterdir())


def test_an_observation_of_another_size_is_named(tmp_path):
    class Wide(Counting):
        def get_obs(self):
            return [[0] * 5] * 2

    with pytest.raises(UserError, match=r"obs of shape \(2, 5\), but declares \(2, 4\)"):
        train(toy_config(), tmp_path, env_factory=Wide)
