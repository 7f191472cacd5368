"""A GRU over packed episodes."""

from twgq_kernels.gru.api import gru_sequence, gru_step

__all__ = ["gru_sequence", "gru_step"]
