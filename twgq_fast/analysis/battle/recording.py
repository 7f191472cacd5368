"""One episode as arrays: T steps of N agents. docs/watch.md describes each for users."""

import io
import json
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from twgq_fast.envs.games.film import Film

NOBODY = -1
Outcome = Literal["won", "lost", "timed out", "ended"]


@dataclass(frozen=True, kw_only=True, slots=True)
class About:
    map: str
    env: str
    algo: str
    method: str  # with any ablation or module that it has
    env_steps: int | None  # of training
    seed: int
    game_version: str | None
    outcome: Outcome


@dataclass(frozen=True, kw_only=True, slots=True)
class Battlefield:
    """U units, the agents first. Row t is the position before step t, and row T the last one."""

    position: NDArray[np.float32]  # [T + 1, U, 2]: x and y
    health: NDArray[np.float32]  # [T + 1, U]
    shield: NDArray[np.float32]  # [T + 1, U]
    target: NDArray[np.int64]  # [T, U]: the unit that it attacks or heals, or NOBODY
    unit_type: NDArray[np.str_]  # [U]
    radius: NDArray[np.float32]  # [U]
    max_health: NDArray[np.float32]  # [U]
    max_shield: NDArray[np.float32]  # [U]
    walkable: NDArray[np.bool_]  # [Y, X]
    height: NDArray[np.float32]  # [Y, X]

    @classmethod
    def of(cls, film: Film, actions: NDArray, enemy_targets: NDArray | None) -> "Battlefield":
        """The agents' targets follow from `actions` [T, N]; the others' [T, U - N] are given."""
        frames, units = np.array(film["frames"], np.float32), film["units"]
        steps, agents = actions.shape
        alive = frames[..., 2] > 0
        named = actions - film["first_target"]
        first = np.array([0 if unit["heals"] else agents for unit in units[:agents]])
        target = np.full((steps, len(units)), NOBODY)
        target[:, :agents] = np.where(named >= 0, first + named, NOBODY)
        if enemy_targets is not None:
            target[:, agents:] = enemy_targets
        # Without its action mask, smacv2 lets an agent name a unit that is dead or does not exist.
        target[target >= len(units)] = NOBODY
        target[~(alive[:-1] & np.take_along_axis(alive[:-1], target, 1))] = NOBODY
        return cls(
            position=frames[..., :2],
            health=frames[..., 2] * alive,
            shield=frames[..., 3] * alive,
            target=target,
            unit_type=np.array([unit["type"] for unit in units]),
            radius=np.array([unit["radius"] for unit in units], np.float32),
            max_health=np.array([unit["max_health"] for unit in units], np.float32),
            max_shield=np.array([unit["max_shield"] for unit in units], np.float32),
            walkable=np.array(film["walkable"], np.bool_),
            height=np.array(film["height"], np.float32),
        )


@dataclass(frozen=True, kw_only=True, slots=True)
class Recording:
    about: About
    actions: NDArray[np.int64]  # [T, N]
    reward: NDArray[np.float32]  # [T]
    weights: NDArray[np.float32] | None  # [T, N, N]: i takes from j. None without a graph
    field: Battlefield | None  # None in an environment without units

    @property
    def steps(self) -> int:
        return len(self.actions)

    @property
    def agents(self) -> int:
        return self.actions.shape[1]

    def to_npz(self) -> bytes:
        arrays: dict[str, Any] = {"actions": self.actions, "reward": self.reward}
        arrays |= {} if self.weights is None else {"weights": self.weights}
        arrays |= {} if self.field is None else asdict(self.field)
        file = io.BytesIO()
        np.savez_compressed(file, about=json.dumps(asdict(self.about)), **arrays)
        return file.getvalue()

    @classmethod
    def from_npz(cls, data: bytes) -> "Recording":
        with np.load(io.BytesIO(data), allow_pickle=False) as file:
            arrays = dict(file)
        units: dict[str, Any] = {each.name: arrays.get(each.name) for each in fields(Battlefield)}
        return cls(
            about=About(**json.loads(arrays["about"].item())),
            actions=arrays["actions"],
            reward=arrays["reward"],
            weights=arrays.get("weights"),
            field=Battlefield(**units) if "position" in arrays else None,
        )
