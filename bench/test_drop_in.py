"""Steps per second of one battle behind smac's and PettingZoo's interfaces.

The actions are recorded beforehand, so that choosing them is not timed.
"""

import pytest
import torch

from tests.drop_in.playing import steps
from twgq_fast import SimEnv

MAPS = ["3m", "2s3z", "MMM2", "27m_vs_30m"]
EXTRAS = ("obs_last_action", "obs_pathing_grid", "obs_terrain_height", "obs_timestep_number")


def recorded(map_name):
    """The actions of ten episodes from seed 0."""
    episodes = [[]]
    for actions, _, over, _ in steps(SimEnv(map_name, seed=0), ["fight", "any"] * 5):
        episodes[-1].append(actions)
        if over:
            episodes.append([])
    return episodes[:-1]


@pytest.mark.benchmark(min_rounds=5, max_time=0.3)
@pytest.mark.parametrize("extras", [(), EXTRAS], ids=["default", "extras"])
@pytest.mark.parametrize("map_name", MAPS)
def test_as_pymarl_calls_it(race, map_name, extras):
    env = SimEnv(map_name, **dict.fromkeys(extras, True))
    episodes = [list(map(torch.from_numpy, episode)) for episode in recorded(map_name)]

    def play():
        env.seed(0)
        for episode in episodes:
            env.reset()
            for actions in episode:
                env.get_state(), env.get_avail_actions(), env.get_obs()
                env.step(actions)

    name = "ours, SimEnv" + " with extras" * bool(extras)
    race(f"drop-in {map_name}", name, play, sum(map(len, episodes)), "steps")


@pytest.mark.benchmark(min_rounds=5, max_time=0.3)
@pytest.mark.parametrize("map_name", MAPS)
def test_pettingzoo(race, map_name):
    pytest.importorskip("pettingzoo", reason="pettingzoo is not installed")
    from twgq_fast.envs.drop_in.parallel import parallel_env

    env = parallel_env(map_name)
    episodes = [
        [dict(zip(env.possible_agents, actions.tolist(), strict=True)) for actions in episode]
        for episode in recorded(map_name)
    ]

    def play():
        for number, episode in enumerate(episodes):
            env.reset(seed=None if number else 0)
            for actions in episode:
                env.step(actions)

    race(f"drop-in {map_name}", "ours, PettingZoo", play, sum(map(len, episodes)), "steps")
