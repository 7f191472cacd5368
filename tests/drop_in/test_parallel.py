"""The PettingZoo wrapper, under PettingZoo's own tests and beside SimEnv."""

import warnings

import numpy as np
import pytest

from tests.drop_in.playing import steps
from twgq_fast import SimEnv
from twgq_fast.errors import UserError

pytest.importorskip("pettingzoo", reason="pettingzoo is not installed; it is an extra")

from pettingzoo import test as checks
from pettingzoo.utils import parallel_to_aec

from twgq_fast.envs.drop_in.parallel import parallel_env

MARINES = ["marine_0", "marine_1", "marine_2"]


@pytest.mark.parametrize("map_name", ["3m", "2s3z", "MMM2"])
def test_pettingzoos_own_tests(map_name):
    with warnings.catch_warnings(action="error"):  # most of their findings are only warnings
        checks.parallel_api_test(parallel_env(map_name, seed=0), num_cycles=200)
        checks.parallel_seed_test(lambda: parallel_env(map_name))


@pytest.mark.filterwarnings("ignore::UserWarning")  # advice against dictionaries as observations
def test_it_converts_to_turns():
    checks.api_test(parallel_to_aec(parallel_env("3m", seed=0)), num_cycles=100)


def test_it_plays_sim_envs_battles():
    options = {"obs_last_action": True, "reward_only_positive": False}
    env, plain = parallel_env("MMM2", **options), SimEnv("MMM2", seed=4, **options)
    names = ["marauder_0", "marauder_1", *(f"marine_{i}" for i in range(7)), "medivac_0"]
    assert env.possible_agents == names
    env.reset(seed=4)
    for actions, reward, over, info in steps(plain, ["fight", "any"]):
        acting = env.agents
        obs, rewards, ended, cut, infos = env.step(dict(zip(names, actions, strict=True)))
        assert rewards == dict.fromkeys(acting, reward)
        assert infos == dict.fromkeys(acting, info | {"refused": False})
        assert np.array_equal(env.state(), plain.get_state())
        assert env.state_space.contains(env.state())
        for agent in acting:
            slot = names.index(agent)
            assert env.observation_space(agent).contains(obs[agent])
            assert np.array_equal(obs[agent]["observation"], plain.get_obs_agent(slot))
            assert obs[agent]["action_mask"].tolist() == plain.get_avail_agent_actions(slot)
            assert (ended[agent], cut[agent]) == (over or not plain.agents[slot].health, False)
        if over:
            assert not env.agents
            env.reset()


def test_the_time_limit_truncates_and_an_unavailable_action_stops():
    env = parallel_env("3m", max_cycles=2)
    env.reset()
    *_, infos = env.step(dict(zip(MARINES, (0, 4, 6), strict=True)))
    assert [info["refused"] for info in infos.values()] == [True, False, True]
    assert env.env.last_action.argmax(1).tolist() == [1, 4, 1]
    _, _, ended, cut, _ = env.step(dict.fromkeys(MARINES, 1))
    assert (ended, cut) == (dict.fromkeys(MARINES, False), dict.fromkeys(MARINES, True))
    with pytest.raises(RuntimeError, match="call reset"):
        env.step({})


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ({"marine_0": 1, "marine_2": 1}, "no action for marine_1"),
        (dict.fromkeys([*MARINES, "marine0"], 1), "did you mean 'marine_0'"),
        (dict.fromkeys(MARINES, 9), "action 9 of marine_0 is outside"),
        (dict.fromkeys(MARINES, -1), "action -1 of marine_0 is outside"),
    ],
)
def test_mistakes(actions, message):
    env = parallel_env("3m")
    env.reset()
    with pytest.raises(UserError, match=message):
        env.step(actions)


def test_rendering():
    env = parallel_env("3m", render_mode="rgb_array")
    env.reset()
    assert env.render().shape == (768, 768, 3)
    with pytest.raises(UserError, match="unknown render_mode 'rgb'"):
        parallel_env("3m", render_mode="rgb")
