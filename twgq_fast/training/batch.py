"""Episodes laid end to end as a batch, without per-episode padding."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from twgq_fast.models.agent import input_parts
from twgq_fast.training.episode import TENSOR_FIELDS, Episode

SIZES_PER_DOUBLING = 8


@dataclass(frozen=True, kw_only=True, slots=True)
class Batch:
    """S rows in all, of which the last may be idle zeros. `state` to `reward` are as in Episode."""

    inputs: Tensor  # [S, N, I]
    state: Tensor
    avail_actions: Tensor
    actions: Tensor
    reward: Tensor
    position: Tensor  # [S] int64: the row's index in its episode
    acted: Tensor  # [S] bool: the row is a transition to learn from
    has_next: Tensor  # [S] bool: the next row belongs to the same episode
    lengths: list[int] | Tensor  # rows per episode, idle ones included
    longest: int  # at least the largest of those


def row_layout(
    episodes: Sequence[Episode], *, rounded: bool
) -> tuple[list[int], dict[str, NDArray]]:
    """A Batch's `lengths`, which may be zero, and its `position`, `acted` and `has_next`.

    If `rounded`, idle rows bring it to one of a few sizes. They form a number of episodes that
    depends only on the batch size, none of which holds up the GRU more than a real one.
    """
    lengths = [episode.rows for episode in episodes]
    steps = [episode.steps for episode in episodes]
    if rounded:
        rows, pieces = sum(lengths), -(-len(episodes) // SIZES_PER_DOUBLING)
        idle = -rows % (1 << max(rows.bit_length() - SIZES_PER_DOUBLING.bit_length(), 0))
        lengths += [(idle + piece) // pieces for piece in range(pieces)]
        steps += [0] * pieces
    counts = np.array(lengths)
    position = np.arange(sum(lengths)) - (counts.cumsum() - counts).repeat(counts)
    return lengths, {
        "position": position,
        "acted": position < np.array(steps).repeat(counts),
        "has_next": position + 1 < counts.repeat(counts),
    }


def pack(episodes: Sequence[Episode], *, rounded: bool = False) -> Batch:
    lengths, layout = row_layout(episodes, rounded=rounded)
    fields = {name: [getattr(episode, name) for episode in episodes] for name in TENSOR_FIELDS}
    if idle := sum(lengths[len(episodes) :]):
        for tensors in fields.values():
            tensors.append(tensors[0].new_zeros(idle, *tensors[0].shape[1:]))
    obs = fields.pop("obs")
    rows = {name: torch.cat(tensors) for name, tensors in fields.items()}
    device = obs[0].device
    rows |= {name: torch.from_numpy(a).to(device, non_blocking=True) for name, a in layout.items()}
    inputs, seen = inputs_around(rows, obs[0].shape[-1], obs[0].dtype)
    if inputs.is_cpu:
        torch.cat(obs, out=seen)
    else:  # two launches, rather than one per episode
        seen.copy_(torch.cat(obs))
    return Batch(inputs=inputs, **rows, lengths=[n for n in lengths if n], longest=max(lengths))


def inputs_around(
    rows: dict[str, Tensor], obs_dim: int, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    """Inputs [S, N, I] with the one-hots, which replay does not store, and the observations' place.

    `rows` holds a Batch's `avail_actions`, `actions` and `position`.
    """
    count, agents, n_actions = rows["avail_actions"].shape
    inputs = rows["actions"].new_empty(count, agents, obs_dim + n_actions + agents, dtype=dtype)
    seen, last_actions, ids = input_parts(inputs, n_actions)
    has_last = (rows["position"] > 0).to(dtype)[:, None, None].expand(-1, agents, 1)
    last_actions.zero_().scatter_(-1, rows["actions"].roll(1, 0)[..., None], has_last)
    ids.copy_(torch.eye(agents, dtype=dtype, device=inputs.device))
    return inputs, seen
