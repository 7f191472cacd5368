"""`graph_conv` on both backends."""

import pytest
import torch

from tests.kernels.cases import WIDTHS
from tests.kernels.layouts import LAYOUTS
from twgq_kernels import graph_conv
from twgq_kernels.gcn import reference
from twgq_kernels.selfcheck.compare import compare_graph


def test_reference_by_hand():
    features = torch.tensor([[[1.0], [10.0], [-100.0]]])
    edges = torch.tensor([[[0.5, 0.25, -1.0], [7.0, -0.5, 0.5], [0.0, 1.0, 0.0]]])
    mask = torch.tensor([[[True, True, True], [True, True, False], [True, True, True]]])
    # The adjacency's rows are (1, 0.25, 0), (1, 0.5, 0) and (0, 1, 1).
    out = reference.forward(features, edges, torch.tensor([[[2.0]]]), mask)
    assert out.flatten().tolist() == [7.0, 12.0, 0.0]


@pytest.mark.parametrize("precision", ["bfloat16", "float32"])
@pytest.mark.parametrize(
    ("teams", "agents", "layers"),
    [
        (1, 1, 2),
        (70, 1, 1),
        (33, 2, 2),
        (100, 3, 2),
        (13, 5, 4),
        (7, 10, 3),
        (5, 16, 2),
        (5, 27, 2),
        (2, 33, 1),
        (3, 64, 2),
    ],
)
def test_team_sizes_and_depths(backend, random, use_precision, teams, agents, layers, precision):
    inputs = random.graph(teams, agents, 64, layers, use_precision(precision))
    compare_graph(*inputs, sigmoid=True, backend=backend)


@pytest.mark.parametrize("agents", [65, 128])
def test_largest_teams(backend, random, agents):
    compare_graph(*random.graph(2, agents, 64, 2, torch.bfloat16), sigmoid=True, backend=backend)


@pytest.mark.parametrize(("width", "precision"), WIDTHS)
def test_widths_and_precisions(backend, random, use_precision, width, precision):
    inputs = random.graph(3 if width > 128 else 7, 10, width, 2, use_precision(precision))
    compare_graph(*inputs, sigmoid=True, backend=backend)


@pytest.mark.parametrize("precision", ["bfloat16", "float32"])
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(("low", "high"), [(0.0, 1.0), (0.25, 0.75), (-0.5, 1.5)])
def test_edges_on_and_beyond_the_bounds(
    backend, random, use_precision, low, high, masked, precision
):
    dtype = use_precision(precision)
    features, _, weight = random.graph(14, 5, 64, 2, dtype)
    edges = random.edges_around(14, 5, dtype, low, high)
    raw = edges + torch.eye(5, device=edges.device)
    for part in (raw, raw.diagonal(dim1=1, dim2=2)):
        assert all(kind.any() for kind in (part < low, part == low, part == high, part > high))
    mask = random.mask(14, 5, 5) if masked else None
    compare_graph(features, edges, weight, mask=mask, low=low, high=high, backend=backend)


@pytest.mark.parametrize(("low", "high"), [(0.0, 1.0), (0.125, 0.375), (-torch.inf, torch.inf)])
def test_masked_logits(backend, random, low, high):
    inputs, mask = random.graph(14, 5, 64, 2, torch.bfloat16), random.mask(14, 5, 5)
    compare_graph(*inputs, mask=mask, sigmoid=True, low=low, high=high, backend=backend)


def test_saturated_logits(backend, random):
    features, edges, weight = random.graph(14, 5, 64, 2, torch.bfloat16)
    edges[:, 0, 1], edges[:, 1, 0] = 200.0, -200.0
    compare_graph(features, edges, weight, sigmoid=True, backend=backend)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_non_contiguous_inputs(backend, random, layout):
    inputs = map(layout, random.graph(14, 5, 64, 2, torch.bfloat16))
    mask, grad = random.mask(14, 5, 5), random.normal(14, 5, 64, dtype=torch.bfloat16)
    compare_graph(*inputs, mask=layout(mask), sigmoid=True, backend=backend, grad=layout(grad))


def test_broadcast_edges_and_gradient(backend, random):
    features, _, weight = random.graph(14, 5, 64, 2, torch.bfloat16)
    uniform = features.new_full((), 0.25)
    edges, grad = uniform.expand(14, 5, 5), uniform.expand(features.shape)
    compare_graph(features, edges, weight, backend=backend, grad=grad)


def test_no_teams(backend, random):
    features, edges, weight = random.graph(0, 5, 64, 2, torch.bfloat16)
    out = graph_conv(features, edges, weight.requires_grad_(), backend=backend)
    assert out.shape == features.shape
    assert not torch.autograd.grad(out.sum(), weight)[0].any()


@pytest.mark.parametrize("value", [0.5, torch.inf, torch.nan])
@pytest.mark.parametrize("changed", ["features", "edges", "grad"])
def test_teams_that_share_a_tile_stay_apart(backend, random, changed, value):
    features, edges, weight = random.graph(6, 3, 64, 2, torch.bfloat16)
    tensors = {"features": features, "edges": edges, "grad": torch.ones_like(features)}

    def results():
        leaves = [tensor.detach().requires_grad_() for tensor in (features, edges)]
        # A positive lower bound would join the teams if it reached the rest of the tile.
        out = graph_conv(*leaves, weight, sigmoid=True, low=0.125, backend=backend)
        return torch.cat([out, *torch.autograd.grad(out, leaves, tensors["grad"])], dim=2)

    before = results()
    tensors[changed][2, 1] = value
    after = results()
    assert (after != before).flatten(1).any(1).nonzero().tolist() == [[2]]
    if value is torch.nan:
        assert after[2, 1].isnan().any()
