"""Small battles set up by hand."""

import torch

from twgq_fast.envs.scenario_schema import Scenario
from twgq_fast.envs.simulator import SimulatorEnv

X, Y, HP, SHIELD, COOLDOWN, ENERGY = range(6)
NO_OP, STOP, NORTH, SOUTH, EAST, WEST, TARGET = range(7)


def stage(allies, enemies, *, limit=100, num_envs=1, goal=None, terrain="lane", **fields):
    """A reset battle between (unit, x, y) lists. The enemy stays put unless given a `goal`."""
    scenario = Scenario(
        terrain=terrain,
        episode_limit=limit,
        allies=[{"unit": unit, "count": 1, "at": at} for unit, *at in allies],
        enemies=[{"unit": unit, "count": 1, "at": at} for unit, *at in enemies],
        enemy_goal=goal,
        **fields,
    )
    env = SimulatorEnv(scenario, num_envs, threads=1)
    env.reset()
    return env


def change(env, unit, column, value):
    table = env.units()
    table[:, unit, column] = value
    return env.set_units(table)


def act(env, *actions, times=1):
    for _ in range(times):
        step = env.step(torch.tensor(actions).expand(env.num_envs, -1))
    return step


def slot_at(env, x):
    """The slot, in the first battle, of the unit nearest to `x`."""
    return int((env.units()[0, :, X] - x).abs().argmin())
