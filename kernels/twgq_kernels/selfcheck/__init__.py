"""The check that a run makes before it trusts the kernels on its GPU and compiler."""

from collections.abc import Sequence

import torch

from twgq_kernels.backend import Backend
from twgq_kernels.selfcheck.compare import compare_graph, compare_sequence, compare_steps
from twgq_kernels.selfcheck.inputs import RandomInputs
from twgq_kernels.selfcheck.tolerance import KernelMismatch
from twgq_kernels.selfcheck.values import compare_gru, compare_mix, compare_pick, compare_returns
from twgq_kernels.tcn.cache import TemporalCache

__all__ = ["KernelMismatch", "check_kernels", "check_value_kernels"]


def check_kernels(
    *,
    agents: int,
    temporal_width: int,
    dilations: Sequence[int],
    graph_width: int,
    graph_layers: int,
    lengths: Sequence[int],
    slots: int,
    dtype: torch.dtype,
    step_dtype: torch.dtype,
    device: torch.device | str,
    backend: Backend = "triton",
) -> None:
    """Compare the convolutions' outputs and gradients with the float64 reference at these shapes.

    `lengths` are the episodes of one batch, and `dtype` is that of `temporal_conv` and
    `graph_conv`; `slots` and `step_dtype` are those of `temporal_conv_step` and the `graph_conv`
    after it. Call it after setting torch's matmul precision. The global random state is left
    alone.

    Raises:
        KernelMismatch: naming the op, the tensor, its shape, the error and the tolerance.
    """
    random = RandomInputs(device)
    weights = random.temporal_weights(len(dilations), temporal_width)
    # Whatever the batch, some episodes end before the first tap and one outlasts the last.
    lengths = [*lengths, 1, 2, 2 * sum(dilations) + 16]
    x, position = random.episodes(lengths, agents, temporal_width, dtype)
    compare_sequence(x, position, weights, dilations, backend=backend)

    cache = TemporalCache(slots, agents, temporal_width, dilations, dtype=step_dtype, device=device)
    compare_steps(cache, weights, backend=backend, seed=1)
    one_step = random.graph(slots, agents, graph_width, graph_layers, step_dtype)
    compare_graph(*one_step, sigmoid=True, backend=backend)

    teams = sum(lengths)
    features, logits, weight = random.graph(teams, agents, graph_width, graph_layers, dtype)
    compare_graph(features, logits, weight, sigmoid=True, backend=backend)
    low, high = -0.125, 0.125
    edges = random.edges_around(teams, agents, dtype, low, high)
    mask = random.mask(teams, agents, agents)
    compare_graph(features, edges, weight, mask=mask, low=low, high=high, backend=backend)


def check_value_kernels(
    *,
    agents: int,
    gru_inputs: int,
    gru_width: int,
    mixer_width: int,
    actions: int,
    lengths: Sequence[int],
    dtype: torch.dtype,
    device: torch.device | str,
    backend: Backend = "triton",
) -> None:
    """As `check_kernels`, for `gru_sequence`, `monotonic_mix`, `pick_best` and `lambda_returns`."""
    random = RandomInputs(device)
    # The GRU's reference takes one step of one episode at a time, so it gets only the extremes.
    few = [min(lengths), 0, max(lengths), 1, 2, 0]
    x = random.normal(sum(few), agents, gru_inputs, dtype=dtype)
    compare_gru(x, few, random.gru_weights(gru_inputs, gru_width), backend=backend)

    lengths = [*lengths, 1, 2, 1, 1, 3]
    for mix_dtype in dict.fromkeys([dtype, torch.float32]):
        compare_mix(*random.mix(sum(lengths), agents, mixer_width, mix_dtype), backend=backend)
    compare_pick(*random.choices(sum(lengths), agents, actions), backend=backend)
    rows = random.transitions(lengths)
    for td_lambda in (0.0, 0.9):
        compare_returns(rows, 0.99, td_lambda, max(lengths), backend=backend)
