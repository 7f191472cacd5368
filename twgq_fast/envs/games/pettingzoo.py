"""PettingZoo's parallel environments, as a cooperative team."""

import sys
from collections.abc import Mapping
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twgq_fast.envs.base import EnvSpec
from twgq_fast.envs.games.base import Game, Outcome, View
from twgq_fast.errors import UserError, unknown_name


def open_pettingzoo(
    module_name: str, options: Mapping[str, Any], episode_limit: int | None, seed: int
) -> Game:
    """The environment that the module's `parallel_env(**options)` makes."""
    parts = module_name.split(".")
    # The name may come from a checkpoint, and importing a __main__ would run a program.
    if not all(part.isidentifier() and part != "__main__" for part in parts):
        raise UserError(
            f"map is {module_name!r}; with env pettingzoo it names a module, "
            "such as mpe2.simple_spread_v4"
        )
    try:
        module = import_module(module_name)
    except ImportError as error:
        parent = module_name.rpartition(".")[0]
        folders = getattr(sys.modules.get(parent), "__path__", [])
        # Environments are numbered, and a package drops the old numbers.
        siblings = [m.name for m in iter_modules(folders, f"{parent}.") if not m.ispkg]
        if error.name == module_name and siblings:
            raise UserError(unknown_name("map", module_name, siblings)) from error
        raise UserError(
            f"cannot import {module_name}: {error}. Install its package, or put its folder "
            "in PYTHONPATH"
        ) from error
    if not hasattr(module, "parallel_env"):
        raise UserError(f"{module_name} is not a PettingZoo environment: it has no parallel_env")
    try:
        env = module.parallel_env(**options)
    except (TypeError, ValueError, AssertionError) as error:
        if not options:
            raise
        raise UserError(f"{module_name} refuses env_args {dict(options)}: {error}") from error
    return PettingZooGame(env, module_name, episode_limit, seed)


class PettingZooGame(Game):
    """The team's reward is the agents' sum. Observations and actions are padded to the largest.

    An agent that has left sees zeros and has only action 0, which is not passed on.
    """

    def __init__(self, env: Any, name: str, episode_limit: int | None, seed: int) -> None:
        from gymnasium import spaces

        self._env, self.name, self._flatten = env, name, spaces.flatten
        self._seed: int | None = seed
        self._agents = list(env.possible_agents)
        self._action_spaces = [env.action_space(agent) for agent in self._agents]
        for agent, space in zip(self._agents, self._action_spaces, strict=True):
            if not isinstance(space, spaces.Discrete):
                raise UserError(f"{name}: Q-learning needs discrete actions; {agent} has {space}")
        self._obs_spaces = [env.observation_space(agent) for agent in self._agents]
        for i, space in enumerate(self._obs_spaces):
            if isinstance(space, spaces.Dict):
                self._obs_spaces[i] = spaces.Dict(
                    {key: part for key, part in space.items() if key != "action_mask"}
                )
        obs_dim = max(map(spaces.flatdim, self._obs_spaces))
        self._state_space = getattr(env, "state_space", None)
        limit = episode_limit or getattr(env.unwrapped, "max_cycles", None)
        if not limit:
            raise UserError(
                f"{name} has no max_cycles; give its longest episode with --set episode_limit=N"
            )
        self.spec = EnvSpec(
            n_agents=len(self._agents),
            n_actions=max(int(space.n) for space in self._action_spaces),
            obs_dim=obs_dim,
            state_dim=len(self._agents) * obs_dim
            if self._state_space is None
            else spaces.flatdim(self._state_space),
            episode_limit=int(limit),
            bounded=False,
            timeout_is_terminal=False,
        )
        self._obs: dict[Any, Any] = {}
        self._infos: dict[Any, Any] = {}
        self._present: set[Any] = set()

    def reset(self) -> None:
        self._obs, self._infos = self._env.reset(seed=self._seed)
        self._seed = None  # its random stream carries on
        self._present = set(self._env.agents)

    def step(self, actions: NDArray) -> Outcome:
        chosen = zip(self._agents, self._action_spaces, actions.tolist(), strict=True)
        orders = {
            agent: int(space.start) + a for agent, space, a in chosen if agent in self._present
        }
        self._obs, rewards, terminated, truncated, self._infos = self._env.step(orders)
        reward = float(sum(rewards.values()))
        self._present = set(self._env.agents)
        if self._present:
            return Outcome(reward)
        # Agents that were only cut short are part of the view that is bootstrapped from.
        self._present = {agent for agent, cut in truncated.items() if cut and not terminated[agent]}
        return Outcome(reward, terminated=not self._present, truncated=bool(self._present))

    def view(self) -> View:
        spec = self.spec
        obs = np.zeros((spec.n_agents, spec.obs_dim), np.float32)
        avail = np.zeros((spec.n_agents, spec.n_actions), np.bool_)
        for i, agent in enumerate(self._agents):
            if agent in self._present:
                seen = self._obs[agent]
                features = self._flatten(self._obs_spaces[i], seen)
                obs[i, : len(features)] = features
                mask = self._infos.get(agent, {}).get("action_mask", True)
                mask = seen.get("action_mask", mask) if isinstance(seen, Mapping) else mask
                avail[i, : self._action_spaces[i].n] = mask
            else:
                avail[i, 0] = True
        if self._state_space is None:
            return View(obs, obs.ravel(), avail)
        return View(obs, self._flatten(self._state_space, self._env.state()), avail)

    def close(self) -> None:
        self._env.close()
