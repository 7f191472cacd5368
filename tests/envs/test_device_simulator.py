"""The simulator whose battles live in tensors: on the host, and on a GPU where there is one."""

import dataclasses
import sys

import numpy as np
import pytest
import torch

from tests.graph_stand_in import use_graph_stand_in
from twgq_fast.envs import Step
from twgq_fast.envs.base import Repeatable
from twgq_fast.envs.device_simulator import DeviceSimulator, check_against_cpu, is_built, usable
from twgq_fast.envs.scenario import load_scenario, map_names
from twgq_fast.envs.scenario_schema import Group
from twgq_fast.envs.simulator import SimulatorEnv
from twgq_fast.errors import TrainingError, UserError
from twgq_fast.training.graphs import GraphPool

FIELDS = [field.name for field in dataclasses.fields(Step)]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def place(request):
    if request.param == "cuda" and not is_built():
        pytest.skip("the CUDA simulator was not built")
    return torch.device(request.param)


def twins(scenario, place, num_envs=6, seed=3):
    if isinstance(scenario, str):
        scenario = load_scenario(scenario)
    return SimulatorEnv(scenario, num_envs, seed), DeviceSimulator(scenario, num_envs, seed, place)


def assert_same(actual, expected):
    for name in FIELDS:
        assert torch.equal(getattr(actual, name).cpu(), getattr(expected, name)), name


def play_both(plain, env, steps):
    """The plain environment's Steps, each of which the other has matched."""
    reports = []
    for _ in range(steps):
        actions = plain.random_actions()
        reports.append(plain.step(actions))
        assert_same(env.step(actions.to(env.device)), reports[-1])
    return reports


@pytest.mark.parametrize("name", map_names())
def test_every_map_gives_the_plain_simulators_battles(place, name):
    plain, env = twins(name, place, num_envs=6 if place.type == "cpu" else 200)
    assert env.spec == plain.spec
    assert_same(env.reset(), plain.reset())
    assert any(report.terminated.any() for report in play_both(plain, env, 90))
    assert_same(env.reset(), plain.reset())
    play_both(plain, env, 15)
    assert np.array_equal(env.openings(), plain.openings())
    assert torch.equal(env.tensors()["battles"].cpu(), plain.stored()[1])
    assert not env.refused


def test_the_largest_armies_and_a_time_limit(place):
    def army(x):
        counts = {"marine": 120, "marauder": 5, "medivac": 3}
        return tuple(Group(unit=unit, count=count, at=(x, 16)) for unit, count in counts.items())

    changes = {"allies": army(11), "enemies": army(21), "episode_limit": 6}
    plain, env = twins(load_scenario("MMM2").model_copy(update=changes), place, num_envs=2)
    assert_same(env.reset(), plain.reset())
    last = play_both(plain, env, 8)[5]
    assert last.truncated.all() and last.reward.all()


def test_a_captured_step_plays_on_in_place(place, monkeypatch):
    plain, env = twins("2s3z", place)
    plain.reset()
    step = env.reset()
    actions = torch.ones(6, 5, dtype=torch.long, device=place)

    def work():
        assert env.step(actions) is step

    if place.type == "cpu":
        use_graph_stand_in(monkeypatch)
    replay = GraphPool(place).capture("a step", work, env.tensors())
    for _ in range(70):
        chosen = plain.random_actions()
        actions.copy_(chosen)
        replay()
        assert_same(step, plain.step(chosen))


def test_the_tensors_carry_the_battles_to_another_instance(place):
    plain, env = twins("MMM2", place)
    plain.reset()
    env.reset()
    last = play_both(plain, env, 20)[-1]
    other = DeviceSimulator(load_scenario("MMM2"), 6, 99, place)
    step = other.reset()
    for name, tensor in env.tensors().items():
        other.tensors()[name].copy_(tensor)
    del env
    assert_same(step, last)
    play_both(plain, other, 40)


def test_episodes_under_way_move_between_the_two_simulators(place):
    plain, env = twins("2s3z", place)
    assert isinstance(env, Repeatable)
    plain.reset()
    actions = []
    for _ in range(12):
        actions.append(plain.random_actions())
        plain.step(actions[-1])
    saved = plain.openings(), torch.stack(actions, 1).numpy(), np.array([12, 0, 3, 12, 7, 1])
    assert_same(env.repeat(*saved), plain.repeat(*saved))
    assert np.array_equal(env.openings(), saved[0])
    play_both(plain, env, 60)

    saved[1][0, 0, 0] = 0  # which only the dead may take
    assert env.repeat(*saved) is None
    with pytest.raises(RuntimeError, match="reset"):
        env.step(actions[0].to(place))


@pytest.mark.parametrize("action", [0, 6, 9, -1, 2**32 + 2, -(2**63)])
def test_a_refused_action_is_flagged_for_good_and_the_agent_stops(place, action):
    plain, env = twins("3m", place, num_envs=2)
    plain.reset()
    env.reset()
    step = env.step(torch.tensor([[4, 4, 4], [4, action, 4]], device=place))
    assert_same(step, plain.step(torch.tensor([[4, 4, 4], [4, 1, 4]])))
    play_both(plain, env, 1)
    env.reset()
    assert env.refused


def test_actions_may_have_any_strides(place):
    plain, env = twins("3m", place, num_envs=2)
    plain.reset()
    env.reset()
    table = torch.tensor([[2, 3], [4, 5], [1, 4]], device=place)
    for actions in table.T, table[:, 1].expand(2, 3):
        assert_same(env.step(actions), plain.step(actions.cpu()))


@pytest.mark.parametrize(
    "actions",
    [
        torch.ones(3, 2, dtype=torch.long),
        torch.ones(2, 3, dtype=torch.int32),
        torch.ones(2, 3, dtype=torch.long, device="meta"),
    ],
)
def test_actions_that_the_kernel_would_misread_are_an_error(actions):
    env = DeviceSimulator(load_scenario("3m"), 2, 0, "cpu")
    env.reset()
    with pytest.raises(UserError, match=r"actions must be torch.int64 \[2, 3\] on cpu"):
        env.step(actions)


def test_the_start_up_check_passes(place):
    assert usable(place) == (place.type == "cuda")
    check_against_cpu(load_scenario("MMM2"), place)


@pytest.mark.parametrize("name", ["obs", "reward", "final_state"])
def test_the_start_up_check_names_a_field_that_is_one_bit_off(monkeypatch, name):
    step = DeviceSimulator.step

    def faulty(self, actions):
        report = step(self, actions)
        values = getattr(report, name)
        values.view(torch.int32).bitwise_xor_((values != 0).int())
        return report

    monkeypatch.setattr(DeviceSimulator, "step", faulty)
    with pytest.raises(TrainingError, match=f"wrong {name} .*--set cuda_simulator=false"):
        check_against_cpu(load_scenario("3m"), "cpu")


def test_without_the_cuda_part_a_gpu_is_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "twgq_fast._sim_cuda", None)
    assert not is_built() and not usable("cuda")
    with pytest.raises(UserError, match=r"not compiled .* needs nvcc"):
        DeviceSimulator(load_scenario("3m"), 2, 0, "cuda")


@pytest.mark.skipif(not is_built(), reason="the CUDA simulator was not built")
def test_a_device_that_cannot_run_it_is_not_usable():
    from twgq_fast import _sim_cuda

    assert not usable("cuda:99")
    with pytest.raises(RuntimeError):
        _sim_cuda.prepare(99)
