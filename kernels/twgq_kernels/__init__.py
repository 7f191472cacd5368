"""Fused ops for sequences of small teams: Triton kernels on a GPU, PyTorch routes elsewhere."""

from twgq_kernels.backend import Backend, default_backend
from twgq_kernels.gcn.api import graph_conv
from twgq_kernels.gru import gru_sequence, gru_step
from twgq_kernels.mix.api import monotonic_mix
from twgq_kernels.pick.api import pick_best
from twgq_kernels.returns.api import lambda_returns
from twgq_kernels.tcn.api import temporal_conv, temporal_conv_step
from twgq_kernels.tcn.cache import TemporalCache

__all__ = [
    "Backend",
    "TemporalCache",
    "default_backend",
    "graph_conv",
    "gru_sequence",
    "gru_step",
    "lambda_returns",
    "monotonic_mix",
    "pick_best",
    "temporal_conv",
    "temporal_conv_step",
]
