"""Random streams, threads, buffers and refusals of the batched environment."""

import dataclasses
import itertools
import os
import sys
import threading

import numpy as np
import psutil
import pytest
import torch

from twgq_fast.envs import make_env
from twgq_fast.envs.cores import available_cores
from twgq_fast.errors import UserError


def charge(step):
    """Attack if possible, else walk east: a choice that depends on nothing but the battle."""
    liking = torch.arange(1, step.avail_actions.shape[-1] + 1)
    liking[5] = 1
    return (step.avail_actions * liking).argmax(-1)


def history(env, steps=70):
    """Every number that `env` reports, as [E, numbers]."""
    reports = [env.reset()]
    for _ in range(steps):
        reports.append(env.step(charge(reports[-1])))
    assert any(report.terminated.any() for report in reports)
    fields = [getattr(step, field.name) for step in reports for field in dataclasses.fields(step)]
    return torch.cat([field.reshape(env.num_envs, -1).float() for field in fields], 1)


@pytest.mark.parametrize("name", ["2s3z", "MMM2"])
def test_battles_depend_on_neither_threads_nor_batch_size(name):
    alone = history(make_env(name, 37, seed=5, threads=1))
    for threads in 2, 5:
        assert torch.equal(history(make_env(name, 37, seed=5, threads=threads)), alone)
    assert torch.equal(history(make_env(name, 3, seed=5)), alone[:3])


def test_no_two_seeds_or_slots_share_a_battle():
    seeds = [0, 1, 2, 2**32, 2**63, 2**64 - 1]
    battles = torch.cat([history(make_env("3m", 8, seed)) for seed in seeds])
    assert len({battle.numpy().tobytes() for battle in battles}) == len(seeds) * 8


def test_random_actions_are_uniform_over_those_available():
    env = make_env("MMM2", 8)
    step = env.reset()
    for _ in range(22):
        step = env.step(env.random_actions())
    mask = step.avail_actions
    assert mask[..., 0].any() and mask[..., 6:].any()
    draws = torch.stack([env.random_actions() for _ in range(4000)], -1)
    shares = torch.zeros(mask.shape).scatter_add_(-1, draws, torch.ones(draws.shape)) / 4000
    assert torch.equal(shares > 0, mask)
    torch.testing.assert_close(shares, mask / mask.sum(-1, keepdim=True), atol=0.03, rtol=0)


def test_random_actions_follow_the_seed_and_leave_the_battles_alone():
    env, twin, other = make_env("3m", 37, threads=3), make_env("3m", 37), make_env("3m", 37, 1)
    for each in env, twin, other:
        each.reset()
    actions = env.random_actions()
    assert torch.equal(actions, twin.random_actions())
    assert not torch.equal(actions, other.random_actions())
    env.random_actions()
    assert torch.equal(history(env), history(twin))


def test_changing_a_mask_allows_nothing():
    env = make_env("3m")
    env.reset().avail_actions.fill_(True)
    with pytest.raises(UserError, match="not available"):
        env.step(torch.tensor([[1, 1, 6]]))


def test_a_step_leaves_earlier_tensors_alone():
    env = make_env("3m", 4)
    kept = env.reset()
    copy = [getattr(kept, field.name).clone() for field in dataclasses.fields(kept)]
    history(env)
    env.close()
    del env
    for field, original in zip(dataclasses.fields(kept), copy, strict=True):
        assert torch.equal(getattr(kept, field.name), original)


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        (torch.tensor([[4, 4, 4], [4, 4, 6]]), "action 6 of agent 2 in environment 1 is not avail"),
        (torch.tensor([[4, 4, 4], [0, 4, 4]]), "action 0 of agent 0 in environment 1 is not avail"),
        (torch.tensor([[4, 4, 4], [4, 9, 4]]), "action 9 .* is outside 0 to 8"),
        (torch.tensor([[4, 4, 4], [4, -1, 4]]), "action -1 .* is outside 0 to 8"),
        (torch.full((2, 3), 2**32 + 1), "is outside 0 to 8"),
        (torch.ones(3, 2, dtype=torch.long), r"shape \[2, 3\], not \[3, 2\]"),
        (torch.ones(6, dtype=torch.long), r"shape \[2, 3\], not \[6\]"),
        (torch.ones(2, 3), "must be integers, not float32"),
        (torch.ones(2, 3, dtype=torch.bool), "must be integers, not bool"),
        (torch.ones(2, 3, dtype=torch.bfloat16), "cannot read actions"),
        ([[1, 1, 1], [1]], "cannot read actions"),
        (None, "must be integers"),
    ],
)
def test_refused_actions_change_nothing(actions, message):
    env, twin = make_env("3m", 2), make_env("3m", 2)
    env.reset()
    twin.reset()
    with pytest.raises(UserError, match=message):
        env.step(actions)
    assert torch.equal(env.units(), twin.units())
    assert torch.equal(history(env), history(twin))


def test_any_integer_array_will_do():
    actions = torch.tensor([[2, 3], [4, 5], [1, 4]]).T  # not contiguous
    states = []
    for form in actions.contiguous(), actions, actions.byte(), actions.numpy(), actions.tolist():
        env = make_env("3m", 2)
        env.reset()
        states.append(env.step(form).state)
    assert all(torch.equal(a, b) for a, b in itertools.pairwise(states))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("num_envs", value) for value in (0, -1, 2.0, True, "4", 2**40)],
        *[("seed", value) for value in (-1, 2**64, 0.5, None)],
        *[("threads", value) for value in (0, 1.5)],
    ],
)
def test_bad_arguments_are_named(name, value):
    with pytest.raises(UserError, match=f"{name} must be an integer"):
        make_env("3m", **{name: value})


@pytest.mark.parametrize(
    ("column", "value"), [(0, np.nan), (1, 33), (2, 46), (3, 1), (6, 9), (7, 0), (7, 2)]
)
def test_an_impossible_position_is_refused(column, value):
    env = make_env("3m")
    env.reset()
    before, table = env.units(), env.units()
    table[0, 0, 0] += 1
    table[0, 4, column] = value
    with pytest.raises(UserError, match="of unit 4 in environment 0"):
        env.set_units(table)
    assert torch.equal(env.units(), before)


def test_stepping_needs_an_open_reset_environment():
    env = make_env("3m")
    stop = torch.ones(1, 3, dtype=torch.long)
    with pytest.raises(RuntimeError, match="reset"):
        env.step(stop)
    env.reset()
    env.close()
    env.close()
    for call in env.reset, env.random_actions, lambda: env.step(stop):
        with pytest.raises(RuntimeError, match="closed"):
            call()


def test_a_step_releases_the_gil_and_refuses_a_second_caller():
    env = make_env("27m_vs_30m", 512, threads=1)
    env.reset()
    actions = np.ones((512, 27), int)
    done = threading.Event()

    def play():
        for _ in range(6):  # too few for anyone to die
            env.step(actions)
        done.set()

    # Only while the player is inside a step, with the GIL released, can this thread be refused.
    refusal = None
    player = threading.Thread(target=play)
    player.start()
    while not done.wait(0.001):
        try:
            env.step(actions[:1])
        except UserError:
            continue
        except RuntimeError as error:
            refusal = error
    player.join()
    assert "another thread" in str(refusal)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems list no threads by id")
def test_threads_start_only_when_asked_and_end_on_close():
    def ids():
        return {thread.id for thread in psutil.Process().threads()}

    before = ids()
    small, single = make_env("3m", 16), make_env("MMM2", 256, threads=1)
    assert (small.threads, single.threads) == (1, 1)
    assert ids() <= before
    env = make_env("3m", 16, threads=3)
    started = ids() - before
    assert len(started) == 2
    env.close()
    threading.Event().wait(0.05)  # the kernel lists a joined thread a moment longer
    assert not started & ids()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_step_and_close():
    env = make_env("3m", 16, threads=3)
    env.reset()
    child = os.fork()
    if child == 0:
        try:
            env.step(np.ones((16, 3), int))
            env.close()
            os._exit(0)
        finally:
            os._exit(1)
    try:
        assert psutil.Process(child).wait(20) == 0
    except psutil.TimeoutExpired:
        psutil.Process(child).kill()
        raise


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 8),
        ({"cpu.max": "max 100000"}, 8),
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu.max": "1600000 100000"}, 8),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
    ],
)
def test_a_containers_quota_limits_the_cores(files, cores, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    assert available_cores(tmp_path) == cores
