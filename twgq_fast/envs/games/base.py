"""What a worker process needs of the one environment it runs."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from numpy.typing import ArrayLike, NDArray

from twgq_fast.envs.base import EnvSpec
from twgq_fast.envs.games.film import Film


class GameError(RuntimeError):
    """The game has failed, for the reason given. Its worker is replaced."""


class View(NamedTuple):
    obs: ArrayLike  # [N, obs_dim]
    state: ArrayLike  # [state_dim]
    avail_actions: ArrayLike  # [N, n_actions]


class Outcome(NamedTuple):
    reward: float
    terminated: bool = False  # the episode was decided
    truncated: bool = False  # it was cut short
    won: bool = False


class Game(ABC):
    """One environment. Creating it is cheap; whatever it has to launch waits for the first reset.

    A UserError from the constructor or the first reset ends the run with its message. After any
    other error, the worker and every process it started are killed and replaced.
    """

    name: str  # the map's own spelling
    spec: EnvSpec
    process_bytes = 0  # memory of the processes that the first reset launches
    has_units = False  # it is a battle, which `film` can show

    @abstractmethod
    def reset(self) -> None:
        """Start an episode. The second call comes only once the first episode has ended."""

    @abstractmethod
    def step(self, actions: NDArray) -> Outcome:
        """Apply the available `actions` [N]."""

    @abstractmethod
    def view(self) -> View:
        """What the agents see now, after the last step of an episode too."""

    def describe(self) -> dict[str, Any]:
        """JSON values to record in the run after the first reset, such as the game's build."""
        return {}

    def film(self) -> Film:
        """The present position, as a film of one frame. Only a game that `has_units` is asked."""
        raise NotImplementedError

    def replay(self) -> bytes:
        """StarCraft II's own recording of every episode so far. Other games are not asked."""
        raise NotImplementedError

    @abstractmethod
    def close(self) -> None: ...
