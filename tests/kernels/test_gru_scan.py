"""The GRU with its lengths in a tensor, which is how the Triton scan takes them."""

import pytest
import torch

from tests.kernels.cases import WIDTHS
from tests.kernels.layouts import LAYOUTS
from twgq_kernels import gru_sequence
from twgq_kernels.gru import reference
from twgq_kernels.selfcheck.tolerance import require_close
from twgq_kernels.selfcheck.values import compare_gru

triton_only = pytest.mark.parametrize("backend", ["triton"], indirect=True)


def problem(random, lengths, agents=3, inputs=24, width=16, dtype=torch.float32):
    x = random.normal(sum(lengths), agents, inputs, dtype=dtype)
    return x, lengths, random.gru_weights(inputs, width)


@pytest.mark.parametrize(("width", "precision"), WIDTHS)
def test_widths_and_precisions(backend, random, use_precision, width, precision):
    inputs = 2 * width if width <= 64 else 40
    arguments = problem(random, [3, 1], 3, inputs, width, use_precision(precision))
    compare_gru(*arguments, backend=backend)


@pytest.mark.parametrize("agents", [1, 16, 17, 130])
def test_teams(backend, random, agents):
    compare_gru(*problem(random, [2, 1], agents, dtype=torch.bfloat16), backend=backend)


def test_long_episode_and_empty_ones(backend, random):
    compare_gru(*problem(random, [0, 30, 0, 0, 2, 0], dtype=torch.bfloat16), backend=backend)


@triton_only
def test_more_episodes_than_one_load_of_lengths(backend, random):
    x, _, weights = problem(random, [6])
    lengths = torch.zeros(130, dtype=torch.int64, device=x.device)
    lengths[[0, 127, 128, 129]] = lengths.new_tensor([1, 2, 1, 2])
    out = gru_sequence(x, lengths, *weights, backend=backend)
    assert torch.equal(out, gru_sequence(x, [1, 2, 1, 2], *weights, backend=backend))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_strided_arguments(backend, random, layout):
    x, lengths, weights = problem(random, [2, 1], dtype=torch.bfloat16)
    grad = layout(random.normal(3, 3, 16))
    compare_gru(layout(x), lengths, [layout(w) for w in weights], backend=backend, grad=grad)
    strided = layout(torch.tensor(lengths, device=x.device))
    outs = (gru_sequence(x, given, *weights, backend=backend) for given in (strided, lengths))
    assert torch.equal(*outs)


@triton_only
def test_weight_gradients_are_not_rounded_to_the_operands(backend, random):
    x, lengths, weights = problem(random, [3], dtype=torch.bfloat16)
    out = gru_sequence(x, lengths, *(w.requires_grad_() for w in weights), backend=backend)
    for grad in torch.autograd.grad(out.sum(), weights):
        assert (grad != grad.bfloat16()).float().mean() > 0.5


@triton_only
def test_long_memory_keeps_its_gradient_in_bfloat16(backend, random):
    x, lengths, weights = problem(random, [30], dtype=torch.bfloat16)
    weights[2][16:32] += 7  # z rounds to 1 in bfloat16
    compare_gru(x, lengths, weights, backend=backend)


@triton_only
def test_saturated_gates_stay_exact(backend, random):
    x, lengths, weights = problem(random, [4])
    expected = reference.gru_sequence(1e6 * x.double(), lengths, *(w.double() for w in weights))
    out = gru_sequence(1e6 * x, lengths, *weights, backend=backend)
    require_close("gru_sequence", "the output", out, expected, 1e-5)


@triton_only
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_nan_stays_with_its_agent_and_episode(backend, random, dtype):
    x, lengths, weights = problem(random, [1, 3, 1], width=20, dtype=dtype)
    x[2, 1, 0] = torch.nan
    out = gru_sequence(x.requires_grad_(), lengths, *weights, backend=backend)
    (grad,) = torch.autograd.grad(out.sum(), x)
    assert out.isnan().any(-1).nonzero().tolist() == [[2, 1], [3, 1]]
    assert grad.isnan().any(-1).nonzero().tolist() == [[1, 1], [2, 1], [3, 1]]


@pytest.mark.skipif(torch.cuda.is_available(), reason="watches the interpreter's memory accesses")
@triton_only
@pytest.mark.parametrize("lengths", [[2, 9, 1], [-5, 2, 1], [2**62, 2**62, 2**62, 1], [2**32 + 1]])
def test_wrong_lengths_stay_inside_the_tensors(backend, random, monkeypatch, lengths):
    from tests.kernels.memory_watch import MemoryWatch

    x, _, weights = problem(random, [3], dtype=torch.bfloat16)
    watch = MemoryWatch(monkeypatch)
    out = gru_sequence(x.requires_grad_(), torch.tensor(lengths), *weights, backend=backend)
    out.sum().backward()
    assert watch.launches == 3
