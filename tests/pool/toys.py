"""PyMARL-style environments for workers. This module must not import torch."""

import ctypes
import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

LIMIT = 12


class Counting:
    """Shows (seed, episode, time, length), pays the first agent's action, and is always won.

    So a stored episode tells by itself whether it is whole, and whether its actions arrived.
    """

    def __init__(self, seed, seconds=0.0, length=None):
        self.seed, self.seconds, self.fixed_length = seed % 100, seconds, length
        self.random, self.episode = random.Random(seed), 0

    def get_env_info(self):
        sizes = {"n_agents": 2, "n_actions": 4, "obs_shape": 4, "state_shape": (2, 2)}
        return sizes | {"episode_limit": LIMIT}

    def reset(self):
        self.episode, self.time = self.episode + 1, 0
        self.length = self.fixed_length or self.random.randint(2, LIMIT - 1)

    def step(self, actions):
        assert all(self.get_avail_actions()[i][action] for i, action in enumerate(actions))
        time.sleep(self.seconds)
        self.time += 1
        return actions[0], self.time == self.length, self.info()

    def info(self):
        return {"battle_won": self.time == self.length}

    def get_obs(self):
        return [self.get_state().ravel()] * 2

    def get_state(self):
        return np.array([[self.seed, self.episode], [self.time, self.length]])

    def get_avail_actions(self):
        return [[(action + self.time) % 2 for action in range(4)]] * 2


def is_whole(episode):
    seed, number, time, length = episode.state.T.tolist()
    return (
        len({*zip(seed, number, length, strict=True)}) == 1
        and time == list(range(int(length[0])))
        and episode.reward.tolist() == episode.actions[:, 0].tolist()
    )


def strike(kind):
    """Fail in one of the ways that a game can."""
    match kind:
        case "raise":
            raise OSError("the game is gone")
        case "exit":
            print("out of minerals", file=sys.stderr)
            os._exit(7)
        case "segfault":
            os.kill(os.getpid(), signal.SIGSEGV)
        case "hang":
            ctypes.PyDLL(None).sleep(600)  # with the GIL, so that no thread of the worker can help
        case "freeze":
            os.kill(os.getpid(), signal.SIGSTOP)


class Faulty(Counting):
    """Runs a child process as its game, and fails at the given rates. Logs both in `folder`."""

    def __init__(self, seed, folder, kinds, launch=0.0, reset=0.0, step=0.0, **options):
        super().__init__(seed, **options)
        self.folder, self.kinds = Path(folder), kinds
        self.rates = {"launch": launch, "reset": reset, "step": step}
        self.is_spoilt = False

    def reset(self):
        if self.episode == 0:
            self.log("games", subprocess.Popen(["sleep", "600"]).pid)
        self.fault("reset" if self.episode else "launch")
        super().reset()

    def step(self, actions):
        kind = self.fault("step")
        self.is_spoilt = kind == "nan"
        return (0, True, {}) if kind == "smac" else super().step(actions)

    def get_obs(self):
        return np.multiply(super().get_obs(), np.nan if self.is_spoilt else 1)

    def full_restart(self):
        """What marks an environment as SMAC."""

    def fault(self, phase):
        if self.random.random() >= self.rates[phase]:
            return None
        kind = self.random.choice(self.kinds)
        if kind in ("smac", "nan") and (phase != "step" or self.time + 1 == self.length):
            kind = "raise"
        self.log("faults", [phase, kind])
        strike(kind)
        return kind

    def log(self, name, value):
        with (self.folder / name).open("a") as file:
            file.write(json.dumps(value) + "\n")


def logged(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
