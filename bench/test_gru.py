"""The CPU's GRU scan beside PyTorch's own GRU on a padded batch, forward plus backward."""

import pytest
import torch

from bench.workloads import LONGEST, episode_lengths, spec_of
from tests.synthetic import relative_error
from twgq_kernels.gru import gru_sequence, reference, torch_route

ROUTES = {"torch.gru, padded": torch_route.forward, "ours": gru_sequence}


@pytest.mark.parametrize("contender", ROUTES)
@pytest.mark.parametrize("map_name", LONGEST)
def test_gru_on_cpu(race, map_name, contender):
    lengths, agents = episode_lengths(map_name), spec_of(map_name).n_agents
    x = torch.randn(sum(lengths), agents, 128, requires_grad=True)
    weights, grad = list(torch.nn.GRU(128, 64).parameters()), torch.randn(len(x), agents, 64)
    route = ROUTES[contender]
    assert (
        relative_error(route(x, lengths, *weights), reference.gru_sequence(x, lengths, *weights))
        < 1e-5
    )
    race(
        f"gru {agents} agents cpu fp32",
        contender,
        lambda: torch.autograd.grad(route(x, lengths, *weights), [x, *weights], grad),
    )
