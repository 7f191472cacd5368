"""The pairs' GRU against float64: on the CPU's kernels, and through each GRU scan."""

from functools import partial

import pytest
import torch

from twgq_kernels import pair_gru
from twgq_kernels.pairs import reference
from twgq_kernels.selfcheck.gradients import compare_gradients
from twgq_kernels.selfcheck.inputs import RandomInputs
from twgq_kernels.selfcheck.tolerance import rms_tolerance


def compare(random, dtype, teams, agents, width, reverse, backend, share=1.0):
    """Only `share` of the scores have a gradient."""
    names = "x", "readout", "weight_ih", "weight_hh", "bias_ih", "bias_hh"
    x, readout = random.normal(teams, agents, 24, dtype=dtype), random.normal(width)
    compare_gradients(
        "pair_gru",
        partial(pair_gru, reverse=reverse, backend=backend),
        partial(reference.forward, reverse=reverse),
        dict(zip(names, (x, readout, *random.gru_weights(48, width)), strict=True)),
        lambda _: rms_tolerance(dtype, 2, tf32=True if x.is_cuda and backend == "torch" else None),
        random.normal(teams, agents, agents) * random.mask(teams, agents, agents, share=share),
    )


@pytest.mark.parametrize(
    ("teams", "agents", "width", "reverse", "share"),
    [(130, 2, 16, False, 1), (70, 5, 64, True, 1), (45, 13, 48, False, 0.1), (9, 7, 16, True, 0.2)],
)
def test_on_a_cpu(cpu_dtype, teams, agents, width, reverse, share):
    compare(RandomInputs("cpu"), cpu_dtype, teams, agents, width, reverse, "torch", share)


@pytest.mark.parametrize("reverse", [False, True])
def test_through_each_backends_scan(random, backend, reverse):
    compare(random, torch.float32, 3, 4, 20, reverse, backend)


def test_a_lone_agent_is_refused():
    with pytest.raises(ValueError, match="at least two agents"):
        pair_gru(torch.ones(2, 1, 8), torch.ones(16), *torch.nn.GRUCell(16, 16).parameters())
