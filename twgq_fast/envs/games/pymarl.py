"""Environments with PyMARL's MultiAgentEnv methods, SMAC among them."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twgq_fast.envs.base import EnvSpec
from twgq_fast.envs.games import smac_records
from twgq_fast.envs.games.base import Game, GameError, Outcome, View
from twgq_fast.envs.games.film import Film
from twgq_fast.errors import UserError

_METHODS = ("get_env_info", "reset", "step", "get_obs", "get_state", "get_avail_actions")
_SIZES = {
    "n_agents": "n_agents",
    "n_actions": "n_actions",
    "obs_dim": "obs_shape",
    "state_dim": "state_shape",
    "episode_limit": "episode_limit",
}


class PymarlGame(Game):
    """As in PyMARL, an ending is a time-out only where its info says `episode_limit`."""

    def __init__(
        self, env: Any, name: str, *, bounded: bool = False, timeout_is_terminal: bool = False
    ) -> None:
        if missing := [method for method in _METHODS if not hasattr(env, method)]:
            raise UserError(
                f"{type(env).__name__} is not a PyMARL-style environment: "
                f"it lacks {', '.join(missing)}"
            )
        info = env.get_env_info()
        if missing := [key for key in _SIZES.values() if key not in info]:
            raise UserError(f"{type(env).__name__}.get_env_info() lacks {', '.join(missing)}")
        sizes = {field: int(np.prod(info[key])) for field, key in _SIZES.items()}
        self.env, self.name = env, name
        self.spec = EnvSpec(**sizes, bounded=bounded, timeout_is_terminal=timeout_is_terminal)
        self.has_units = smac_records.are_kept_by(env)
        if self.has_units:
            self.spec = smac_records.with_places(self.spec, env)
        # Elsewhere (0, True, {}) is an ordinary ending, which must not be thrown away.
        self._is_smac = hasattr(env, "full_restart")

    def reset(self) -> None:
        restarts = getattr(self.env, "force_restarts", 0)
        self.env.reset()
        if getattr(self.env, "force_restarts", 0) != restarts:
            raise GameError("the game failed during a reset, and SMAC restarted it")

    def step(self, actions: NDArray) -> Outcome:
        result = self.env.step(actions.tolist())
        if len(result) == 5:  # EPyMARL's form
            _, reward, terminated, truncated, info = result
        else:
            (reward, terminated, info), truncated = result, False
        reward = float(np.sum(reward))
        if self._is_smac and terminated and not reward and not info:
            raise GameError("the game failed during a step, which SMAC reports as (0, True, {})")
        self._is_smac |= "battle_won" in info
        timed_out = bool(info.get("episode_limit")) if terminated else bool(truncated)
        won = bool(info.get("battle_won"))
        return Outcome(reward, bool(terminated) and not timed_out, timed_out, won)

    def view(self) -> View:
        return View(self.env.get_obs(), self.env.get_state(), self.env.get_avail_actions())

    def film(self) -> Film:
        return smac_records.film(self.env)

    def close(self) -> None:
        if hasattr(self.env, "close"):
            self.env.close()


def from_factory(
    factory: Callable[..., Any], name: str, options: Mapping[str, Any], seed: int
) -> PymarlGame:
    """The environment that `factory(**options)` makes, given a `seed` too if it takes one."""
    parameters = inspect.signature(factory).parameters.values()
    takes_seed = any(p.name == "seed" or p.kind is p.VAR_KEYWORD for p in parameters)
    return PymarlGame(factory(**options, **({"seed": seed} if takes_seed else {})), name)
