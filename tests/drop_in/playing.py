"""Drives a SimEnv, or anything with smac's interface."""

import numpy as np

from tests.games.playing import choose


def steps(env, styles, seed=0):
    """Play an episode in each style, yielding each step's actions and results."""
    random = np.random.default_rng(seed)
    for style in styles:
        env.reset()
        over = False
        while not over:
            actions = choose(env.get_avail_actions(), random, style)
            reward, over, info = env.step(actions)
            yield actions, reward, over, info


def trace(env, styles=("fight", "any")):
    """Every state and reward of some episodes."""
    return [(env.get_state().tolist(), reward) for _, reward, _, _ in steps(env, styles)]
