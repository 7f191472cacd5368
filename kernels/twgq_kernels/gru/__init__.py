"""A GRU over packed episodes."""

from twgq_kernels.gru.api import gru_sequence

__all__ = ["gru_sequence"]
