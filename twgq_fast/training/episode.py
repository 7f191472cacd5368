"""A finished episode: all that passes from the actor to the learner."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True, kw_only=True, slots=True)
class Episode:
    """R rows, one per step taken.

    An episode that was cut short and `bootstraps` has one more row, for the view after its last
    step. That row's action and reward are zero and are never learned from.
    """

    inputs: Tensor  # [R, N, I]
    state: Tensor  # [R, D]
    avail_actions: Tensor  # [R, N, A] bool
    actions: Tensor  # [R, N] int64
    reward: Tensor  # [R] float32
    steps: int
    bootstraps: bool
    won: bool = False
    total_reward: float = 0.0
    mean_lag: float = 0.0  # of the weights that played it, in updates
    max_lag: int = 0


TENSOR_FIELDS = ("inputs", "state", "avail_actions", "actions", "reward")
