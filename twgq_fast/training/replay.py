"""Replay of whole episodes."""

from collections import deque
from dataclasses import replace

import numpy as np
import torch

from twgq_fast.training.episode import TENSOR_FIELDS, Episode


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

    def sample(self, count: int) -> list[Episode]:
        chosen = self.rng.choice(len(self.episodes), count, replace=False)
        return [self.episodes[i] for i in chosen.tolist()]
