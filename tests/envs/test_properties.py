"""What holds in every battle, under random actions."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.envs.real_game import random_policy
from tests.envs.staging import HP, X, Y
from twgq_fast.envs import make_env
from twgq_fast.envs.layout import lay_out
from twgq_fast.envs.scenario import Scenario, load_scenario, map_names
from twgq_fast.envs.simulator import SimulatorEnv
from twgq_fast.envs.units import stock_units


def check_battles(scenario, num_envs, seed, steps):
    env = SimulatorEnv(scenario, num_envs, seed, threads=1)
    walkable = torch.from_numpy(lay_out(scenario).terrain.walkable)
    fliers = any(group.unit == "medivac" for group in scenario.allies + scenario.enemies)
    policy = random_policy(seed % 2**32)
    step = env.reset()
    age = torch.zeros(num_envs, dtype=torch.long)
    for _ in range(steps):
        step = env.step(policy(step))
        units = env.units()
        alive = units[..., HP] > 0
        assert step.obs.abs().max() <= 1
        assert step.state.abs().max() < 2  # a cooldown can exceed SMAC's divisor
        assert ((step.reward >= 0) & (step.reward <= 20.001)).all()
        assert torch.equal(step.avail_actions[..., 0], ~alive[:, : env.spec.n_agents])
        assert ((units[..., :2] >= 2) & (units[..., :2] <= 30)).all()
        assert fliers or walkable[units[..., Y].long(), units[..., X].long()].all()
        assert not (step.terminated & step.truncated).any()
        assert not (step.won & ~step.terminated).any()
        age += 1
        assert torch.equal(step.truncated, (age == scenario.episode_limit) & ~step.terminated)
        age[step.terminated | step.truncated] = 0


@pytest.mark.parametrize("name", map_names())
def test_on_every_map(name):
    scenario = load_scenario(name)
    check_battles(scenario, 8, 0, scenario.episode_limit + 1)


points = st.tuples(st.floats(9, 21), st.floats(9, 19))
groups = st.fixed_dictionaries(
    {"unit": st.sampled_from(sorted(stock_units())), "count": st.integers(1, 7), "at": points}
)
scenarios = st.builds(
    Scenario,
    terrain=st.sampled_from(["lane", "arena"]),
    episode_limit=st.integers(1, 60),
    allies=st.lists(groups, min_size=1, max_size=3),
    enemies=st.lists(groups, min_size=1, max_size=3),
    enemy_goal=st.tuples(st.floats(0, 32), st.floats(0, 32)),
    ally_types=st.just(()),
    enemy_types=st.just(()),
)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(scenarios, st.integers(0, 2**64 - 1))
def test_on_random_scenarios(scenario, seed):
    check_battles(scenario, 4, seed, 61)


def test_with_the_largest_armies():
    def army(x):
        return [{"unit": "marine", "count": 128, "at": (x, 16)}]

    scenario = Scenario(
        terrain="lane", episode_limit=40, allies=army(9), enemies=army(23), enemy_goal=(9, 16)
    )
    check_battles(scenario, 1, 0, 41)


@pytest.mark.parametrize(("name", "closest"), [("3m", 0.68), ("8m", 0.6), ("27m_vs_30m", 0.4)])
def test_marines_keep_apart(name, closest):
    # The game's least distance is 0.6876. A crowd here can be pressed closer for a moment.
    env, policy = make_env(name, 32, threads=1), random_policy()
    step = env.reset()
    least = []
    for _ in range(40):
        step = env.step(policy(step))
        units = env.units()
        alive = units[..., HP] > 0
        pairs = (alive[:, None] & alive[..., None]).triu(1)
        distances = (units[:, None, :, :2] - units[:, :, None, :2]).norm(dim=-1)
        least.append(distances.masked_fill(~pairs, torch.inf).amin((1, 2)))
    assert torch.cat(least).quantile(0.01) > closest
