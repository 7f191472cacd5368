"""The agents' recurrent state while they act."""

from dataclasses import dataclass

import torch
from torch import Tensor

from twgq_kernels import TemporalCache


@dataclass(frozen=True, slots=True)
class Memory:
    """What the agents of each environment slot carry from step to step."""

    hidden: Tensor  # [slots, N, H]
    cache: TemporalCache | None
    operands: torch.dtype  # of a step's products, and so of the cache

    def reset(self, slots: Tensor) -> None:
        self.hidden.index_fill_(0, slots, 0)
        if self.cache is not None:
            self.cache.reset(slots)
