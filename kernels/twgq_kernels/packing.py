"""Where the rows of a batch lie in their episodes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from torch import Tensor


@dataclass(frozen=True)
class Packing:
    """E episodes laid end to end as S rows."""

    position: Tensor  # [S] int64: each row's index in its episode
    lengths: Sequence[int] | Tensor  # [E]; as a tensor it may hold zeros
    longest: int  # T, at least the largest of those

    def pad(self, x: Tensor) -> Tensor:
        """[S, ...] -> [E, T, ...], with zeros after each episode's end."""
        shape = len(self.lengths), self.longest
        padded = x.new_zeros(shape[0] * shape[1], *x.shape[1:])
        return padded.index_copy(0, self._places, x).unflatten(0, shape)

    def unpad(self, x: Tensor) -> Tensor:
        """[E, T, ...] -> [S, ...]"""
        return x.flatten(0, 1).index_select(0, self._places)

    @cached_property
    def _places(self) -> Tensor:
        return ((self.position == 0).cumsum(0) - 1) * self.longest + self.position


def host_lengths(lengths: Sequence[int] | Tensor, steps: int) -> Sequence[int]:
    """The lengths, checked, without a tensor's zeros."""
    if isinstance(lengths, Tensor):
        lengths = [length for length in lengths.tolist() if length]
    if not lengths or min(lengths) < 1 or sum(lengths) != steps:
        raise ValueError(f"lengths must be positive and add up to {steps}, got {list(lengths)}")
    return lengths
