"""What holds in every battle, under random actions."""

import numpy as np
import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.envs.staging import HP, STOP, X, Y
from twgq_fast.envs.layout import lay_out
from twgq_fast.envs.scenario import Scenario, load_scenario, map_names
from twgq_fast.envs.simulator import SimulatorEnv
from twgq_fast.envs.terrain import load_terrain, terrain_names
from twgq_fast.envs.units import stock_units

# Recorded marines, of radius 0.375, come no closer than 0.6876. The rest is rounding.
GAME_OVERLAP = 0.75 - 0.6876 + 2e-4

seeded = settings(max_examples=60, deadline=None, derandomize=True, database=None)


def check_places(layout, units):
    terrain, kinds = layout.terrain, [kind.unit for kind in layout.kinds]
    types, places = units[..., -1].astype(int), units[..., :2]
    layers = np.array([unit.layer for unit in kinds])[types]
    cell = places[..., Y].astype(int), places[..., X].astype(int)
    assert ((places >= terrain.low) & (places <= terrain.high)).all()
    assert terrain.walkable[cell][layers == "ground"].all()
    assert (terrain.walkable | terrain.cliffs)[cell][layers == "tall"].all()

    solid = (layers == "ground") & (units[..., HP] > 0)
    radii = np.array([unit.radius for unit in kinds])[types]
    apart = np.linalg.norm(places[:, None] - places[:, :, None], axis=-1)
    overlap = radii[:, None] + radii[..., None] - apart
    assert (overlap[np.triu(solid[:, None] & solid[..., None], 1)] <= GAME_OVERLAP).all()


def check_battles(scenario, num_envs, seed, steps):
    env, layout = SimulatorEnv(scenario, num_envs, seed, threads=1), lay_out(scenario)
    env.reset()
    age = torch.zeros(num_envs, dtype=torch.long)
    for _ in range(steps):
        step = env.step(env.random_actions())
        units = env.units()
        check_places(layout, units.numpy())
        assert units.isfinite().all()
        assert step.obs.abs().max() <= 1
        assert step.state.abs().max() < 2  # a cooldown can exceed SMAC's divisor
        assert ((step.reward >= 0) & (step.reward <= 20.001)).all()
        assert torch.equal(step.avail_actions[..., 0], units[:, : env.spec.n_agents, HP] == 0)
        assert not (step.terminated & step.truncated).any()
        assert not (step.won & ~step.terminated).any()
        age += 1
        assert torch.equal(step.truncated, (age == scenario.episode_limit) & ~step.terminated)
        age[step.terminated | step.truncated] = 0


@pytest.mark.parametrize("name", map_names())
def test_on_every_map(name):
    scenario = load_scenario(name)
    check_battles(scenario, 4, 0, scenario.episode_limit + 1)


def open_places(terrain):
    """The centres of cells with room for any unit."""
    ground = load_terrain(terrain)
    cells = np.argwhere(ground.walkable.T) + 0.5
    return st.sampled_from(cells[ground.has_room(cells, 1, cells[len(cells) // 2])].tolist())


@st.composite
def scenarios(draw):
    terrain = draw(st.sampled_from(terrain_names()))
    units = st.sampled_from(sorted(stock_units()))
    group = {"unit": units, "count": st.integers(1, 7), "at": open_places(terrain)}
    side = st.lists(st.fixed_dictionaries(group), min_size=1, max_size=3)
    anywhere = st.tuples(st.floats(0, 32), st.floats(0, 32))
    return Scenario(
        terrain=terrain,
        episode_limit=draw(st.integers(1, 60)),
        allies=draw(side),
        enemies=draw(side),
        enemy_goal=draw(anywhere | st.sampled_from(["allies", None])),
    )


@seeded
@given(scenarios(), st.integers(0, 2**64 - 1))
def test_on_random_scenarios(scenario, seed):
    check_battles(scenario, 4, seed, 61)


def test_with_the_largest_armies():
    def army(x):
        return [{"unit": "marine", "count": 128, "at": (x, 16)}]

    scenario = Scenario(terrain="lane", episode_limit=40, allies=army(9), enemies=army(23))
    check_battles(scenario, 1, 0, 41)


def test_in_a_crush_at_a_gap():
    rows = ["1" * 16] * 10 + ["#" * 7 + "1" + "#" * 8] * 3 + ["1" * 16] * 7
    scenario = Scenario(
        terrain="\n".join(rows),
        allies=[{"unit": "zealot", "count": 6, "at": (7.5, 5)}],
        enemies=[
            {"unit": unit, "count": count, "at": (7.5, 14)}
            for unit, count in [("zergling", 50), ("hydralisk", 10)]
        ],
        enemy_goal="allies",
    )
    check_battles(scenario, 8, 0, 60)


@seeded
@given(st.sampled_from(terrain_names()), st.sampled_from(["zergling", "zealot"]), st.data())
def test_a_hunter_finds_its_way_to_any_place(terrain, unit, data):
    start, end = (data.draw(open_places(terrain)) for _ in range(2))
    assume(start != end)
    scenario = Scenario(
        terrain=terrain,
        allies=[{"unit": "marauder", "at": end}],
        enemies=[{"unit": unit, "at": start}],
        enemy_goal="allies",
    )
    env = SimulatorEnv(scenario, threads=1)
    env.reset()
    for _ in range(45):  # 50 cells, which is more than the longest way
        env.step(torch.tensor([[STOP]]))
        if env.units()[0, 0, HP] < 125:
            return
    pytest.fail(f"it stuck at {env.units()[0, 1, :2]}")
