"""How policies fare in the simulator."""

import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import torch
from torch import Tensor

from bench.fidelity.real_game import CURVE_STEPS, Score, policy_weights
from bench.learning import run
from twgq_fast import Config, evaluate
from twgq_fast.envs import Step, make_env
from twgq_fast.envs.simulator import SimulatorEnv

type Script = Callable[[SimulatorEnv, Step], Tensor]


def at_random(env: SimulatorEnv, step: Step) -> Tensor:
    return env.random_actions()


def score_script(map_name: str, script: Script, battles: int) -> Score:
    """The means over each battle's first episode, since later ones would favour the short."""
    env = make_env(map_name, battles, threads=1)
    step = env.reset()
    playing = torch.ones(battles, dtype=torch.bool)
    totals = torch.zeros(3, battles)
    while playing.any():
        step = env.step(script(env, step))
        totals += torch.stack([step.won, step.reward, playing]) * playing
        playing &= ~(step.terminated | step.truncated)
    return Score(*totals.mean(1).tolist())


def score_real_policy(name: str, battles: int, seed: int = 0) -> Score:
    map_name = name.partition(".")[0]
    result = evaluate(policy_weights(name), map_name=map_name, episodes=battles, seed=seed)
    return Score(result["test_win_rate"], result["test_return"], result["test_length"])


def qmix_curves(maps: list[str], seeds: int, jobs: int) -> np.ndarray:
    """Win rates in percent [maps, seeds, CURVE_STEPS], each the mean of the five nearest tests."""
    settings = {"algo": "qmix", "preset": "paper", "steps": CURVE_STEPS[-1] + 20_000, "threads": 1}
    configs = [Config(**settings, map=name, seed=seed) for name in maps for seed in range(seeds)]
    curves = []
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        for config, (rows, _, _) in zip(configs, pool.map(run, configs), strict=True):
            steps, wins = np.array([(row["env_steps"], row["test_win_rate"]) for row in rows]).T
            curves.append([wins[np.abs(steps - at).argsort()[:5]].mean() for at in CURVE_STEPS])
            print(config.map, "seed", config.seed, np.round(curves[-1], 3), file=sys.stderr)
    return 100 * np.reshape(curves, (len(maps), seeds, -1))
