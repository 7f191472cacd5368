"""An environment with 3m's shapes that waits as a game would, and computes nothing."""

import time

import numpy as np


class Waiting:
    """Steps take a log-normal time of median 20 ms, resets 200 ms, and episodes 20 to 80 steps."""

    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        self._obs = self._rng.random((3, 30), np.float32)
        self._state = self._rng.random(48, np.float32)
        self._left = 0

    def get_env_info(self) -> dict[str, int]:
        return {
            "n_agents": 3,
            "n_actions": 9,
            "obs_shape": 30,
            "state_shape": 48,
            "episode_limit": 80,
        }

    def reset(self) -> None:
        time.sleep(0.2)
        self._left = int(self._rng.integers(20, 81))

    def step(self, actions: list[int]) -> tuple[float, bool, dict[str, bool]]:
        time.sleep(0.02 * self._rng.lognormal(sigma=0.5))
        self._left -= 1
        return 0.1, self._left == 0, {"battle_won": False}

    def get_obs(self) -> np.ndarray:
        return self._obs

    def get_state(self) -> np.ndarray:
        return self._state

    def get_avail_actions(self) -> np.ndarray:
        return np.ones((3, 9), np.bool_)
