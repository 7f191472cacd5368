"""What the temporal convolution remembers between steps."""

from collections.abc import Sequence

import torch
from torch import Tensor


def checked_dilations(dilations: Sequence[int]) -> tuple[int, ...]:
    """Return `dilations` as a tuple, refusing anything but one or more positive integers."""
    if len(dilations) == 0 or not all(isinstance(d, int) and d > 0 for d in dilations):
        raise ValueError(f"dilations must be one or more positive integers, got {dilations}")
    return tuple(dilations)


def ring_length(dilations: Sequence[int]) -> int:
    """The entries that all layers' rings have together."""
    return sum(2 * dilation + 1 for dilation in dilations)


class TemporalCache:
    """Each layer's latest inputs, for every agent of every slot.

    Attributes:
        ring: [slots, agents, sum(2d + 1), C], the layers' rings one after another. A layer's
            input at step t is at the layer's offset plus t mod (2d + 1), so the write of a step
            never lands on a tap that it reads.
        count: [slots, agents] int64, steps since the last reset. It is kept per agent so that
            the program that advances a count is the only one that reads it.
        dilations: one per layer.
    """

    def __init__(
        self,
        slots: int,
        agents: int,
        width: int,
        dilations: Sequence[int],
        *,
        dtype: torch.dtype,
        device: torch.device | str,
    ) -> None:
        self.dilations = checked_dilations(dilations)
        length = ring_length(self.dilations)
        self.ring = torch.zeros(slots, agents, length, width, dtype=dtype, device=device)
        self.count = torch.zeros(slots, agents, dtype=torch.int64, device=device)

    def reset(self, slots: Tensor) -> None:
        """Start new episodes in `slots` [B] int64. The counts hide what the rings still hold."""
        self.count.index_fill_(0, slots, 0)
