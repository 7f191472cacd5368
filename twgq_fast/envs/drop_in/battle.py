"""One battle of the simulator that stays as it ended, and that can be copied and pickled."""

import copy
import secrets
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twgq_fast._sim import Simulator
from twgq_fast.envs.features import UNIT_COLUMNS
from twgq_fast.envs.layout import Layout
from twgq_fast.errors import UserError

X, Y, HP, SHIELD, COOLDOWN, ENERGY, _, KIND = range(len(UNIT_COLUMNS))


class RefusedAction(UserError, AssertionError):
    """An action that the agent cannot take. Code written for smac catches an AssertionError."""


class Battle:
    """The latest position, in SMAC's default encoding and as a table of units."""

    obs: NDArray[np.float32]  # [N, obs_dim]
    state: NDArray[np.float32]  # [state_dim]
    available: NDArray[np.int8]  # [N, n_actions]
    table: NDArray[np.float32]  # [units, UNIT_COLUMNS]

    def __init__(self, layout: Layout, seed: int | None) -> None:
        self.layout = layout
        self.simulator = Simulator(layout, 1, secrets.randbits(64) if seed is None else seed, 1)
        self.reset()

    def reset(self) -> None:
        self._see(self.simulator.reset())
        # These two determine the episode, and all later ones.
        self._opening = self.simulator.openings()
        self.history: list[NDArray[np.int64]] = []

    def step(self, actions: NDArray[np.int64]) -> None:
        """Play `actions` [1, N], which are kept. If one is refused, nothing changes."""
        try:
            arrays = self.simulator.step(actions, False)
        except UserError:
            for agent, action in enumerate(actions[0].tolist()):
                if action not in (allowed := np.flatnonzero(self.available[agent]).tolist()):
                    raise RefusedAction(
                        f"agent {agent} cannot take action {action}; it has {allowed}"
                    ) from None
            raise
        self._see(arrays)
        self.history.append(actions)

    def _see(self, arrays: list[NDArray[Any]]) -> None:
        self.obs, self.state, self.available = arrays[0][0], arrays[1][0], arrays[2][0].view("i1")
        self.decided, self.won = arrays[4].item(), arrays[6].item()
        self.table = self.simulator.units()[0]

    def tables(self) -> Iterator[NDArray[np.float32]]:
        """The units before each step of this episode, and after the last."""
        yield from copy.copy(self)._repeat(self.history)

    def _repeat(self, history: list[NDArray[np.int64]]) -> Iterator[NDArray[np.float32]]:
        """Go back to the episode's start, and play `history`."""
        no_actions = np.zeros((1, 0, self.simulator.n_agents), np.int64)
        arrays = self.simulator.repeat(self._opening, no_actions, np.zeros(1, np.int64))
        assert arrays is not None
        self._see(arrays)
        self.history = []
        yield self.table
        for actions in history:
            self.step(actions)
            yield self.table

    def __getstate__(self) -> tuple[Layout, NDArray[np.uint64], list[NDArray[np.int64]]]:
        return self.layout, self._opening, self.history

    def __setstate__(self, saved: tuple[Layout, NDArray[np.uint64], list[Any]]) -> None:
        self.layout, self._opening, history = saved
        self.simulator = Simulator(self.layout, 1, 0, 1)
        for _ in self._repeat(history):
            pass


def read_actions(actions: Any, n_agents: int) -> NDArray[np.int64]:
    """[1, N] from a tensor on any device, an array, or a list of numbers or of either."""
    try:
        if hasattr(actions, "tolist"):
            array = np.array(actions.tolist())
        else:
            array = np.array([a.item() if hasattr(a, "item") else a for a in actions])
    except (TypeError, ValueError, RuntimeError) as error:
        raise UserError(f"cannot read the actions as one number per agent: {error}") from error
    if array.size != n_agents:
        raise UserError(f"there are {n_agents} agents, but the actions have shape {array.shape}")
    if array.dtype != np.int64:
        # Rollout buffers often hold actions as floats.
        if (
            array.dtype.kind not in "if"
            or not ((abs(array) < 2**31) & (array == array.round())).all()
        ):
            raise UserError(f"actions must be whole numbers, not {array.tolist()}")
        array = array.astype(np.int64)
    return array.reshape(1, n_agents)
