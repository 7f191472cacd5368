"""StarCraft II through oxwhirl's smac and smacv2, which are imported only when a game is opened."""

import dataclasses
import functools
import random
from collections.abc import Callable, Mapping
from importlib import import_module
from types import ModuleType
from typing import Any
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray

from twgq_fast.envs.games import sc2_install
from twgq_fast.envs.games.base import Game, GameError, Outcome, View
from twgq_fast.envs.games.pymarl import PymarlGame
from twgq_fast.envs.games.sc2_process import GameProcess
from twgq_fast.envs.games.smac_maps import SmacMap, find_smac_map
from twgq_fast.envs.games.smac_options import benchmark_options, checked_options
from twgq_fast.errors import UserError

_SEEDS = 2**32  # the game's seed has 32 bits


def open_smac(map_name: str, options: Mapping[str, Any], seed: int) -> Game:
    """SMAC on one of its maps, or on the one that the YAML file `map_name` describes."""
    envs, maps = _import("smac")
    options = checked_options(envs.StarCraft2Env, options)
    found = find_smac_map("smac", maps.map_param_registry, map_name)
    env = _construct(envs.StarCraft2Env, maps, found, options, seed)
    game = SmacGame(env, "smac", found, options, env.reset)
    if env.obs_timestep_number:  # smac appends the step after the place that it counted for it
        spec = game.spec
        state_dim = spec.state_dim + spec.n_agents * env.obs_instead_of_state
        game.spec = dataclasses.replace(spec, obs_dim=spec.obs_dim + 1, state_dim=state_dim)
    return game


def open_smacv2(map_name: str, options: Mapping[str, Any], seed: int) -> Game:
    """SMACv2, by default as in its 5-against-5 benchmark. Seeds the global random generators."""
    envs, maps = _import("smacv2")
    from smacv2.env.starcraft2 import distributions
    from smacv2.env.starcraft2.starcraft2 import CannotResetException

    options = checked_options(envs.StarCraft2Env, options)
    # It lists SMAC's maps too, but cannot play them.
    generated = {name: entry for name, entry in maps.map_param_registry.items() if "10gen_" in name}
    found = find_smac_map("smacv2", generated, map_name)
    entry = found.parameters
    sizes = (entry["n_agents"], entry["n_enemies"]) if found.is_custom else ()
    options = benchmark_options(options, entry["map_type"], *sizes)

    # Teams, positions and sightings are drawn from these, none of which follows its seed.
    random.seed(seed)
    np.random.seed(seed % _SEEDS)
    generator = np.random.default_rng([seed, 1])

    try:
        with patch.object(distributions, "default_rng", lambda: generator):
            wrapper = _construct(envs.StarCraftCapabilityEnvWrapper, maps, found, options, seed)
        # Drawn now, since most mistakes in the config show only in a draw.
        drawn = [_draw_episode(wrapper)]
    except (LookupError, TypeError, ValueError) as error:
        raise UserError(
            f"smacv2 cannot use this capability_config ({type(error).__name__}: {error}); "
            "compare it with the examples in smacv2's README"
        ) from error

    def start_episode() -> Any:
        # The wrapper's own reset would try again, and in the first episode launch a second game.
        try:
            return wrapper.env.reset(drawn.pop() if drawn else _draw_episode(wrapper))
        except CannotResetException as error:
            raise GameError("the game did not create the units that smacv2 asked for") from error

    return SmacGame(wrapper.env, "smacv2", found, options, start_episode)


def _draw_episode(wrapper: Any) -> dict[str, Any]:
    """The teams, positions and capabilities of one smacv2 episode."""
    sources = wrapper.env_key_to_distribution_map.values()
    drawn = {key: value for source in sources for key, value in source.generate().items()}
    teams = [len(drawn["team_gen"].get(side, ())) for side in ("ally_team", "enemy_team")]
    if teams != [wrapper.n_agents, wrapper.n_enemies]:
        raise ValueError("this dist_type of team_gen does not draw n_units against n_enemies")
    for key in drawn.keys() & {"attack", "health"}:
        # They come as columns, whose rows NumPy no longer accepts where smacv2 needs a number.
        drawn[key]["item"] = np.reshape(drawn[key]["item"], wrapper.n_agents)
    return drawn


def _import(package: str) -> tuple[ModuleType, ModuleType]:
    """The modules that hold the package's environments and its maps."""
    envs = sc2_install.import_smac(package)
    return envs, import_module(f"{package}.env.starcraft2.maps.smac_maps")


def _construct(
    env_class: Callable[..., Any],
    maps: ModuleType,
    found: SmacMap,
    options: Mapping[str, Any],
    seed: int,
) -> Any:
    # smacv2 generates teams only on a map with such a name.
    key = "10gen_custom" if found.is_custom else found.name
    # Only with continuing_episode does a step's info tell a time-out from a defeat.
    ours = {"map_name": key, "seed": seed % _SEEDS, "continuing_episode": True}
    with patch.dict(maps.map_param_registry, {key: found.parameters}):
        return env_class(**{**options, **ours})


def _raise_again() -> None:
    """Takes the place of the relaunch that SMAC makes while it handles an error of the game's."""
    raise


class SmacGame(PymarlGame):
    """A StarCraft2Env of either package, which launches one game and never a second."""

    process_bytes = 2**30

    def __init__(
        self,
        env: Any,
        package: str,
        found: SmacMap,
        options: Mapping[str, Any],
        start_episode: Callable[[], Any],
    ) -> None:
        is_terminal = not options.get("continuing_episode", False)
        super().__init__(env, found.name, bounded=True, timeout_is_terminal=is_terminal)
        self._package, self._map, self._start_episode = package, found, start_episode
        self._process = GameProcess(options.get("game_version"))
        self._first_view: View | None = None
        env.full_restart = _raise_again
        # SMAC works out a mask for the observation, for the caller and to check the action.
        self._masks = env.get_avail_agent_actions = functools.cache(env.get_avail_agent_actions)

    def reset(self) -> None:
        from pysc2 import maps, run_configs

        self._masks.cache_clear()
        # SMAC asks pysc2 for the game and the map at its first reset, and takes no arguments for
        # them. Another reset within that episode would spoil its reward scale; `start` refuses.
        with (
            patch.object(run_configs, "get", lambda version: self._process),
            patch.object(maps, "get", lambda name: self._map),
            self._process.watching(),
        ):
            obs, state = self._start_episode()
        self._first_view = View(obs, state, self.env.get_avail_actions())

    def step(self, actions: NDArray) -> Outcome:
        with self._process.watching():
            outcome = super().step(actions)
        self._masks.cache_clear()
        self._first_view = None
        return outcome

    def view(self) -> View:
        return self._first_view or super().view()

    def describe(self) -> dict[str, Any]:
        version = sc2_install.package_version(self._package)
        return self._process.describe() | {self._package: version}

    def replay(self) -> bytes:
        return self._process.replay()

    def close(self) -> None:
        self._process.close()
