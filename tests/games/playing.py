"""Plays a Game, alone or beside the simulator."""

from collections import Counter

import numpy as np
import pytest
import torch

from twgq_fast.envs import make_env
from twgq_fast.envs.games.sc2_install import NotInstalled, import_smac

STOP, EAST, WEST, FIRST_TARGET = 1, 4, 5, 6


def choose(available, random, style):
    """Random actions. To "fight" is mostly to take the first target or else to advance."""
    weights = np.asarray(available) * random.uniform(0.1, 1, np.shape(available))
    if style == "fight" and random.random() < 0.95:
        weights[:, EAST] = np.sign(weights[:, EAST])
        weights[:, FIRST_TARGET:] = np.sign(weights[:, FIRST_TARGET:]) * 2
    elif style == "flee":
        weights[:, FIRST_TARGET:] = 0
        weights[:, WEST] *= 100
    return weights.argmax(1)


def play(game, random, style="fight"):
    """One episode: its views, from the first to the last, and its outcomes."""
    game.reset()
    views, outcomes = [game.view()], []
    while not outcomes or not (outcomes[-1].terminated or outcomes[-1].truncated):
        outcomes.append(game.step(choose(views[-1].avail_actions, random, style)))
        views.append(game.view())
    return views, outcomes


def assert_view(view, obs, state, available):
    # SMAC computes in double precision and the simulator in single.
    np.testing.assert_allclose(view.obs, obs[0], rtol=0, atol=1e-6)
    np.testing.assert_allclose(view.state, state[0], rtol=0, atol=1e-6)
    np.testing.assert_array_equal(view.avail_actions, available[0])


def assert_matches_simulator(game, seed, styles):
    """Play an episode in each style in both, comparing everything. Counts the endings."""
    simulator, random, endings = make_env(game.name, 1, seed), np.random.default_rng(0), Counter()
    assert game.spec == simulator.spec
    step = simulator.reset()
    for style in styles:
        game.reset()
        ended = False
        while not ended:
            assert_view(game.view(), step.obs, step.state, step.avail_actions)
            actions = choose(step.avail_actions[0], random, style)
            outcome, step = game.step(actions), simulator.step(torch.from_numpy(actions)[None])
            np.testing.assert_allclose(outcome.reward, step.reward[0], rtol=0, atol=1e-5)
            assert outcome[1:] == (step.terminated.item(), step.truncated.item(), step.won.item())
            ended = outcome.terminated or outcome.truncated
        assert_view(game.view(), step.final_obs, step.final_state, step.final_avail_actions)
        endings["won" if outcome.won else "lost" if outcome.terminated else "timed out"] += 1
    return endings


def needs(package):
    """Marks tests that run the real smac or smacv2, which are only on GitHub."""
    try:
        import_smac(package)
    except NotInstalled as error:
        return pytest.mark.skip(reason=str(error))
    return pytest.mark.skipif(False, reason="it is installed")


def assert_fits_spec(game, view):
    spec = game.spec
    shapes = (spec.n_agents, spec.obs_dim), (spec.state_dim,), (spec.n_agents, spec.n_actions)
    assert tuple(map(np.shape, view)) == shapes
