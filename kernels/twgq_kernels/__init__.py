"""Fused ops for sequences of small teams: Triton kernels on a GPU, PyTorch routes elsewhere."""

from twgq_kernels.backend import Backend, default_backend
from twgq_kernels.gcn.api import graph_conv
from twgq_kernels.gru import gru_sequence
from twgq_kernels.tcn.api import temporal_conv, temporal_conv_step
from twgq_kernels.tcn.cache import TemporalCache

__all__ = [
    "Backend",
    "TemporalCache",
    "default_backend",
    "graph_conv",
    "gru_sequence",
    "temporal_conv",
    "temporal_conv_step",
]
