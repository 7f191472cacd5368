"""Fused ops for sequences of small teams: Triton kernels on a GPU, and C++ kernels on a CPU."""

from twgq_kernels.attention.api import causal_attention, causal_attention_step, team_attention
from twgq_kernels.backend import Backend, default_backend
from twgq_kernels.gcn.api import graph_conv
from twgq_kernels.gru import gru_sequence, gru_step
from twgq_kernels.mix.api import monotonic_mix
from twgq_kernels.packing import Packing
from twgq_kernels.pairs.api import pair_gru
from twgq_kernels.pick.api import pick_best
from twgq_kernels.returns.api import lambda_returns
from twgq_kernels.tcn.api import temporal_conv, temporal_conv_step
from twgq_kernels.tcn.cache import TemporalCache

__all__ = [
    "Backend",
    "Packing",
    "TemporalCache",
    "causal_attention",
    "causal_attention_step",
    "default_backend",
    "graph_conv",
    "gru_sequence",
    "gru_step",
    "lambda_returns",
    "monotonic_mix",
    "pair_gru",
    "pick_best",
    "team_attention",
    "temporal_conv",
    "temporal_conv_step",
]
