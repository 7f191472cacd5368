"""The embedded battle simulator, behind the batched interface."""

import functools
import math
import time
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from twgq_fast import _sim
from twgq_fast.envs.arguments import checked_integer, checked_seed
from twgq_fast.envs.base import EnvSpec, Step
from twgq_fast.envs.cores import available_cores
from twgq_fast.envs.features import UNIT_COLUMNS as UNIT_COLUMNS
from twgq_fast.envs.features import obs_blocks, state_blocks
from twgq_fast.envs.layout import lay_out
from twgq_fast.envs.scenario_schema import Scenario
from twgq_fast.errors import UserError

MAX_ENVS = 2**20
# With less work than this, a thread takes about as long to wake as it saves.
_UNITS_PER_THREAD = 512


def _as_array(name: str, values: object) -> NDArray[Any]:
    try:
        return values.numpy(force=True) if isinstance(values, Tensor) else np.asarray(values)
    except (TypeError, ValueError) as error:
        raise UserError(f"cannot read {name} as an array: {error}") from error


def _as_step(arrays: list[NDArray[Any]], *, restarted: bool = False) -> Step:
    obs, state, avail, reward, terminated, truncated, won, *final = map(torch.from_numpy, arrays)
    count = len(arrays[0])
    return Step(
        slots=torch.from_numpy(np.arange(count)),
        restarted=torch.from_numpy(np.ones(count, bool) if restarted else np.zeros(count, bool)),
        obs=obs,
        state=state,
        avail_actions=avail,
        reward=reward,
        terminated=terminated,
        truncated=truncated,
        won=won,
        final_obs=final[0],
        final_state=final[1],
        final_avail_actions=final[2],
    )


class SimulatorEnv:
    """E battles of one scenario. Each depends only on the seed, its slot and its actions."""

    def __init__(
        self, scenario: Scenario, num_envs: int = 1, seed: int = 0, *, threads: int | None = None
    ) -> None:
        self.num_envs = checked_integer("num_envs", num_envs, 1, MAX_ENVS)
        seed = checked_seed(seed)
        layout = lay_out(scenario)
        if threads is None:
            worthwhile = self.num_envs * len(layout.spawns) // _UNITS_PER_THREAD
            threads = max(1, min(available_cores(), worthwhile))
        self.threads = min(checked_integer("threads", threads, 1, 1024), self.num_envs)
        self.unit_types = tuple(kind.name for kind in layout.kinds)
        self._battles = _sim.Simulator(layout, self.num_envs, seed, self.threads)
        obs, state = obs_blocks(layout), state_blocks(layout, self._battles.n_actions)
        self._obs_blocks, self._state_blocks = obs, state
        has_teammates = self._battles.n_agents > 1
        self.spec = EnvSpec(
            n_agents=self._battles.n_agents,
            n_actions=self._battles.n_actions,
            obs_dim=self._battles.obs_dim,
            state_dim=self._battles.state_dim,
            episode_limit=scenario.episode_limit,
            bounded=True,
            timeout_is_terminal=True,
            health_at=obs.start("own"),
            teammates_at=obs.start("teammate_0" if has_teammates else "own"),
            teammate_dim=len(obs.groups["teammate_0"]) if has_teammates else 1,
            ally_state_dim=len(state.groups["ally_0"]),
        )
        self.idle_seconds, self._idle_from = 0.0, math.inf

    @functools.cached_property
    def obs_names(self) -> tuple[str, ...]:
        """A name for each entry of an observation, such as "enemy_0.health"."""
        return self._obs_blocks.names

    @functools.cached_property
    def state_names(self) -> tuple[str, ...]:
        """A name for each entry of the state."""
        return self._state_blocks.names

    def reset(self) -> Step:
        """Start a new episode in every battle. The random streams carry on."""
        return _as_step(self._battles.reset(), restarted=True)

    def step(self, actions: Tensor) -> Step:
        """Apply integer `actions` [E, N]. If any is refused, no battle changes."""
        array = _as_array("actions", actions)
        if array.dtype.kind not in "iu":
            raise UserError(f"actions must be integers, not {array.dtype}")
        self.idle_seconds += max(time.perf_counter() - self._idle_from, 0)
        step = _as_step(self._battles.step(array.astype(np.int64, copy=False)))
        self._idle_from = time.perf_counter()
        return step

    def random_actions(self) -> Tensor:
        """Actions [E, N], each uniform over those available. Drawing them changes no battle."""
        return torch.from_numpy(self._battles.random_actions())

    def openings(self) -> NDArray[np.uint64]:
        """The state [E] of each battle's random stream when its episode began."""
        return self._battles.openings()

    def repeat(self, openings: NDArray, actions: NDArray, steps: NDArray) -> Step | None:
        """Play the first `steps` [E] of `actions` [E, T, N] from `openings`, if they are legal."""
        arrays = self._battles.repeat(openings, np.ascontiguousarray(actions), steps)
        return None if arrays is None else _as_step(arrays)

    def units(self) -> Tensor:
        """A copy of the UNIT_COLUMNS of allies, then enemies: [E, units, 8].

        The cooldown is in game loops, last_action is -1 where there is none, and type is an
        index into `unit_types`, which lists the allies' types and then the enemies'.
        """
        return torch.from_numpy(self._battles.units())

    def set_units(self, table: Tensor) -> Step:
        """Stage a position given as `units` gives it, and observe it. Orders and clocks stay."""
        return _as_step(self._battles.set_units(_as_array("units", table).astype(np.float32)))

    def stored(self) -> tuple[Tensor, Tensor]:
        """The scenario [bytes] and the battles [E, bytes], as the CUDA kernel reads them."""
        scenario = torch.frombuffer(self._battles.stored_scenario(), dtype=torch.uint8)
        return scenario, torch.from_numpy(self._battles.stored_battles())

    def close(self) -> None:
        """End the worker threads."""
        self._battles.close()
