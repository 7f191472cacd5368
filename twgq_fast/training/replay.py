"""Replay of whole episodes, and their packing into batches without per-episode padding."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from twgq_fast.models.agent import input_parts
from twgq_fast.training.episode import TENSOR_FIELDS, Episode


@dataclass(frozen=True, kw_only=True, slots=True)
class Batch:
    """Episodes end to end, S rows in all. `state` to `reward` are as in `Episode`."""

    inputs: Tensor  # [S, N, I]
    state: Tensor
    avail_actions: Tensor
    actions: Tensor
    reward: Tensor
    position: Tensor  # [S] int64: the row's index in its episode
    acted: Tensor  # [S] bool: the row is a transition to learn from
    has_next: Tensor  # [S] bool: the next row belongs to the same episode
    lengths: list[int]  # rows per episode
    steps: int  # transitions


def _filler_rows(rows: int) -> int:
    """Rows that round `rows` up to one of 16 sizes per doubling."""
    return -rows % (1 << max(rows.bit_length() - 5, 0))


def pack(episodes: Sequence[Episode]) -> Batch:
    fields = {name: [getattr(episode, name) for episode in episodes] for name in TENSOR_FIELDS}
    lengths = [episode.steps + episode.bootstraps for episode in episodes]
    steps = [episode.steps for episode in episodes]
    device = episodes[0].reward.device
    # oneDNN compiles a product for each new shape, which costs more than a few idle rows.
    if device.type == "cpu" and (filler := _filler_rows(sum(lengths))):
        lengths.append(filler)
        steps.append(0)
        for tensors in fields.values():
            tensors.append(tensors[0].new_zeros(filler, *tensors[0].shape[1:]))
    starts = np.cumsum(lengths) - lengths
    position = np.arange(sum(lengths)) - np.repeat(starts, lengths)
    layout = {
        "position": position,
        "acted": position < np.repeat(steps, lengths),
        "has_next": position + 1 < np.repeat(lengths, lengths),
    }
    obs = fields.pop("obs")
    rows = {name: torch.cat(tensors) for name, tensors in fields.items()}
    rows |= {name: torch.from_numpy(a).to(device, non_blocking=True) for name, a in layout.items()}
    inputs = _inputs(obs, rows["actions"], rows["position"], rows["avail_actions"].shape[-1])
    return Batch(inputs=inputs, **rows, lengths=lengths, steps=sum(steps))


def _inputs(obs: list[Tensor], actions: Tensor, position: Tensor, n_actions: int) -> Tensor:
    """Adds the one-hots, which replay does not store, to the episodes' `obs`."""
    rows, agents = actions.shape
    inputs = obs[0].new_empty(rows, agents, obs[0].shape[-1] + n_actions + agents)
    seen, last_actions, ids = input_parts(inputs, n_actions)
    if inputs.is_cpu:
        torch.cat(obs, out=seen)
    else:  # two launches, rather than one per episode
        seen.copy_(torch.cat(obs))
    has_last = (position > 0).to(inputs.dtype)[:, None, None].expand(-1, agents, 1)
    last_actions.zero_().scatter_(-1, actions.roll(1, 0)[..., None], has_last)
    ids.copy_(torch.eye(agents, dtype=inputs.dtype, device=inputs.device))
    return inputs


class Replay:
    """The latest `capacity` episodes, kept on `device` and drawn uniformly without replacement."""

    def __init__(self, capacity: int, device: torch.device, seed: int) -> None:
        self._device = device
        self.episodes: deque[Episode] = deque(maxlen=capacity)  # oldest first
        self.nbytes = 0
        self.rng = np.random.default_rng(seed)

    def add(self, episode: Episode) -> None:
        if episode.reward.device != self._device:
            moved = {name: getattr(episode, name).to(self._device) for name in TENSOR_FIELDS}
            episode = replace(episode, **moved)
        if len(self.episodes) == self.episodes.maxlen:
            self.nbytes -= self.episodes[0].nbytes
        self.episodes.append(episode)
        self.nbytes += episode.nbytes

    def sample(self, count: int) -> Batch:
        chosen = self.rng.choice(len(self.episodes), count, replace=False)
        return pack([self.episodes[i] for i in chosen.tolist()])
