"""Replay of whole episodes, and their packing into batches without per-episode padding."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from twgq_fast.training.episode import TENSOR_FIELDS, Episode


@dataclass(frozen=True, kw_only=True, slots=True)
class Batch:
    """Episodes end to end, S rows in all. The first five fields are as in `Episode`."""

    inputs: Tensor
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
    return Batch(
        **{name: torch.cat(tensors) for name, tensors in fields.items()},
        **{name: torch.from_numpy(a).to(device, non_blocking=True) for name, a in layout.items()},
        lengths=lengths,
        steps=sum(steps),
    )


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
