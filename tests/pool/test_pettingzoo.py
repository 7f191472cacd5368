import numpy as np
import pytest

from tests.pool.running import saved_replay, toy_config
from twgq_fast import evaluate, train
from twgq_fast.envs.games.pettingzoo import PettingZooGame, open_pettingzoo
from twgq_fast.errors import UserError

mpe2 = pytest.importorskip("mpe2")
spaces = pytest.importorskip("gymnasium.spaces")


@pytest.mark.parametrize("name", ["simple_spread_v4", "simple_speaker_listener_v4"])
def test_the_game_is_the_package_played_directly(name):
    game = open_pettingzoo(f"mpe2.{name}", {"max_cycles": 6}, None, 5)
    direct = __import__(f"mpe2.{name}", fromlist=[name]).parallel_env(max_cycles=6)
    rng = np.random.default_rng(0)
    for seed in (5, None):
        game.reset()
        seen, _ = direct.reset(seed=seed)
        for step in range(7):
            obs, state, avail = game.view()
            for i, agent in enumerate(direct.possible_agents):
                assert np.array_equal(obs[i, : len(seen[agent])], seen[agent])
                assert not obs[i, len(seen[agent]) :].any()
                assert np.flatnonzero(avail[i]).tolist() == [*range(direct.action_space(agent).n)]
            assert np.array_equal(state, direct.state())
            if step < 6:
                actions = (rng.random(avail.shape) + avail).argmax(-1)
                seen, rewards, *_ = direct.step(dict(zip(direct.agents, actions, strict=True)))
                assert game.step(actions) == (sum(rewards.values()), False, step == 5, False)


class Relay:
    """Agent a has its mask in its observation and leaves first; b has its mask in its info."""

    possible_agents = ("a", "b")

    def __init__(self):
        self.unwrapped, self.orders = self, []

    def action_space(self, agent):
        return spaces.Discrete(3, start=-1)

    def observation_space(self, agent):
        parts = {"observation": spaces.Box(0, 9, (2,)), "action_mask": spaces.MultiBinary(3)}
        return spaces.Dict(parts) if agent == "a" else spaces.Discrete(3)

    def reset(self, seed):
        self.agents = ["a", "b"]
        a = {"observation": np.array([7, 8]), "action_mask": [0, 1, 1]}
        return {"a": a, "b": 2}, {"b": {"action_mask": [1, 0, 1]}}

    def step(self, orders):
        self.orders.append(orders)
        present, leaving = self.agents, self.agents[0]
        self.agents = present[1:]
        ended = {agent: agent == leaving for agent in present}
        return {"b": 0}, dict.fromkeys(present, 1), ended, dict.fromkeys(present, False), {}


def test_masks_and_agents_that_leave():
    game = PettingZooGame(env := Relay(), "relay", 5, 0)
    game.reset()
    obs, state, avail = game.view()
    assert obs.tolist() == [[7, 8, 0], [0, 0, 1]]
    assert state.tolist() == [7, 8, 0, 0, 0, 1]
    assert avail.tolist() == [[0, 1, 1], [1, 0, 1]]
    assert game.step(np.array([2, 0])) == (2, False, False, False)
    obs, _, avail = game.view()
    assert (obs[0].tolist(), avail.tolist()) == ([0, 0, 0], [[1, 0, 0], [1, 1, 1]])
    assert game.step(np.array([0, 1])) == (1, True, False, False)
    assert env.orders == [{"a": 1, "b": -1}, {"b": 0}]
    with pytest.raises(UserError, match="episode_limit=N"):
        PettingZooGame(Relay(), "relay", None, 0)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("mpe2.simple_spread_v2", {}, "did you mean 'mpe2.simple_spread_v"),
        ("absent.simple_v3", {}, "No module named 'absent'. Install"),
        ("3m", {}, "names a module"),
        ("venv.__main__", {}, "names a module"),
        ("json", {}, "has no parallel_env"),
        ("mpe2.simple_spread_v4", {"agents": 3}, "refuses env_args.*agents"),
        ("mpe2.simple_spread_v4", {"continuous_actions": True}, "needs discrete actions"),
    ],
)
def test_mistakes_are_named(name, options, message):
    with pytest.raises(UserError, match=message):
        open_pettingzoo(name, options, None, 0)


def test_a_team_learns_to_reach_its_landmark(tmp_path):
    config = toy_config(
        env="pettingzoo",
        map="mpe2.simple_v3",
        steps=12_000,
        num_envs=4,
        sync=True,
        hidden_width=64,
        batch_size=16,
        epsilon_steps=4000,
        updates_per_episode=1,
        target_update_episodes=20,
    )
    train(config, tmp_path)
    assert all(e.bootstraps and e.steps == 25 for e in saved_replay(tmp_path))
    # Standing still returns about -33.
    assert evaluate(tmp_path, episodes=100)["test_return"] > -15
