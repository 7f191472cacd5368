"""Random numbers that follow from counters.

A generator's state would not be saved with a run, nor restored when a CUDA graph is checked.
"""

import torch
from torch import Tensor


def _signed(number: int) -> int:
    return (number + 2**63) % 2**64 - 2**63


# SplitMix64's constants.
_STEP = _signed(0x9E3779B97F4A7C15)
_ROUNDS = (30, _signed(0xBF58476D1CE4E5B9)), (27, _signed(0x94D049BB133111EB))
_BITS = 23  # so that adding a half is exact in float32


def _scrambled(z: Tensor) -> Tensor:
    for shift, factor in _ROUNDS:
        z = (z >> shift).bitwise_and_(2 ** (64 - shift) - 1).bitwise_xor_(z).mul_(factor)
    return z


def stream_keys(seed: int, streams: int, device: torch.device) -> Tensor:
    """The first keys [streams] of unrelated streams, each of which goes on by adding 1."""
    return _scrambled(torch.arange(streams, device=device) + _signed(seed * _STEP))


def uniform(keys: Tensor, count: int) -> Tensor:
    """Float32 [S, count], strictly between 0 and 1, from int64 `keys` [S]."""
    steps = torch.arange(1, count + 1, device=keys.device) * _STEP
    bits = _scrambled(_scrambled(keys)[:, None] + steps) >> (64 - _BITS)
    return bits.float().add_(2 ** (_BITS - 1) + 0.5).div_(2**_BITS)
