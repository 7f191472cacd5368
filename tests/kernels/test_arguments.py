"""Bad arguments get a clear error, and the package works without Triton."""

import subprocess
import sys

import pytest
import torch

import twgq_kernels.backend
from twgq_kernels import (
    TemporalCache,
    default_backend,
    graph_conv,
    gru_sequence,
    lambda_returns,
    monotonic_mix,
    pick_best,
    temporal_conv,
    temporal_conv_step,
)
from twgq_kernels.backend import on_tensor_cores

zeros = torch.zeros


def temporal_arguments(width=16, device="cpu"):
    return {
        "x": zeros(4, 3, width, device=device),
        "conv_weight": zeros(2, 3, width, width, device=device),
        "conv_bias": zeros(2, width, device=device),
        "res_weight": zeros(2, width, width, device=device),
        "res_bias": zeros(2, width, device=device),
    }


def make_cache(agents=3, width=16, dilations=(1, 2), dtype=torch.float32, device="cpu"):
    return TemporalCache(5, agents, width, dilations, dtype=dtype, device=device)


def sequence(width=16, device="cpu", **changes):
    own = {"position": torch.arange(4, device=device), "dilations": (1, 2)}
    return temporal_conv(**(temporal_arguments(width, device) | own | changes))


def step(width=16, device="cpu", **changes):
    own = {"slots": torch.arange(4, device=device), "cache": make_cache(3, width, device=device)}
    return temporal_conv_step(**(temporal_arguments(width, device) | own | changes))


def graph(width=16, device="cpu", agents=3, **changes):
    arguments = {
        "features": zeros(4, agents, width, device=device),
        "edges": zeros(4, agents, agents, device=device),
        "weight": zeros(2, width, width, device=device),
    }
    return graph_conv(**(arguments | changes))


def gru(width=16, device="cpu", lengths=(1, 3), **changes):
    weights = (zeros(3 * width, *shape, device=device) for shape in ([8], [width], [], []))
    return gru_sequence(zeros(4, 3, 8, device=device), lengths, *weights, **changes)


def mix(width=16, device="cpu", **changes):
    shapes = {"q": [3], "w1": [3, width], "b1": [width], "w2": [width]}
    arguments = {name: zeros(4, *shape, device=device) for name, shape in shapes.items()}
    return monotonic_mix(**(arguments | changes))


def pick(**changes):
    scores = zeros(4, 3, 9)
    return pick_best(**({"scores": scores, "mask": scores > 0, "values": scores} | changes))


def returns(**changes):
    rows = {"reward": zeros(4), "value": zeros(4), "acted": zeros(4) > 0, "has_next": zeros(4) > 0}
    return lambda_returns(**(rows | {"gamma": 0.9, "td_lambda": 0.5, "longest": 4} | changes))


@pytest.mark.parametrize(
    ("op", "changes", "error", "message"),
    [
        (sequence, {"x": zeros(12, 16)}, ValueError, r"x must have shape \[steps, agents"),
        (sequence, {"x": zeros(4, 0, 16)}, ValueError, "x must have shape"),
        (sequence, {"x": zeros(4, 3, 16).double()}, TypeError, "x must be float32, bfloat16"),
        (sequence, {"position": torch.arange(5)}, ValueError, r"position .*\[4\], got \[5\]"),
        (sequence, {"position": torch.arange(4).int()}, TypeError, "position must be torch.int64"),
        (sequence, {"dilations": (1, 2, 4)}, ValueError, r"conv_weight .*\[3, 3, 16, 16\]"),
        (sequence, {"dilations": (1, 0)}, ValueError, "positive integers"),
        (sequence, {"dilations": (1, 2.0)}, ValueError, "positive integers"),
        (sequence, {"dilations": ()}, ValueError, "positive integers"),
        (sequence, {"conv_bias": zeros(2, 16).half()}, TypeError, "conv_bias must be"),
        (sequence, {"res_weight": zeros(2, 16, 8)}, ValueError, "res_weight must have shape"),
        (sequence, {"res_bias": zeros(2, 16, device="meta")}, ValueError, "res_bias must be on"),
        (sequence, {"backend": "cuda"}, ValueError, "backend must be .* got 'cuda'"),
        (step, {"slots": torch.arange(3)}, ValueError, "slots must have shape"),
        (step, {"cache": make_cache(agents=2)}, ValueError, "cache.ring must have shape"),
        (step, {"cache": make_cache(dtype=torch.half)}, TypeError, "cache.ring must be"),
        (step, {"cache": make_cache(dilations=(1,))}, ValueError, "conv_weight must have shape"),
        (graph, {"edges": zeros(4, 3, 2)}, ValueError, r"edges .*\[4, 3, 3\]"),
        (graph, {"edges": zeros(4, 3, 3).half()}, TypeError, "edges must be torch.float32"),
        (graph, {"mask": zeros(4, 3, 3)}, TypeError, "mask must be torch.bool"),
        (graph, {"weight": zeros(16, 16)}, ValueError, r"weight .*\[layers, in, out\]"),
        (graph, {"weight": zeros(0, 16, 16)}, ValueError, r"weight .*\[layers, in, out\]"),
        (graph, {"low": 2.0}, ValueError, "low must not exceed high"),
        (gru, {"lengths": torch.tensor([1, 3]).int()}, TypeError, "lengths must be torch.int64"),
        (gru, {"lengths": torch.tensor([[1, 3]])}, ValueError, "lengths must have shape"),
        (gru, {"lengths": zeros(0).long()}, ValueError, "lengths must have shape"),
        (gru, {"lengths": torch.tensor([0, 3])}, ValueError, "add up to 4"),
        (mix, {"q": zeros(4, 2)}, ValueError, r"q must have shape \[4, 3\]"),
        (mix, {"q": zeros(4, 3).half()}, TypeError, "q must be torch.float32"),
        (mix, {"w1": zeros(4, 48)}, ValueError, "w1 must have shape"),
        (mix, {"b1": zeros(4, 16).double()}, TypeError, "b1 must be float32, bfloat16"),
        (mix, {"w2": zeros(4, 8)}, ValueError, "w2 must have shape"),
        (pick, {"scores": zeros(4, 3, 0)}, ValueError, "scores must have shape"),
        (pick, {"mask": zeros(4, 3, 9)}, TypeError, "mask must be torch.bool"),
        (pick, {"values": zeros(4, 3, 8)}, ValueError, "values must have shape"),
        (returns, {"reward": zeros(4, 1)}, ValueError, "reward must have shape"),
        (returns, {"has_next": zeros(3) > 0}, ValueError, "has_next must have shape"),
        (returns, {"td_lambda": 1.5}, ValueError, "from 0 to 1"),
        (returns, {"longest": 0}, ValueError, "longest must be positive"),
    ],
)
def test_bad_arguments(op, changes, error, message):
    with pytest.raises(error, match=message):
        op(**changes)


@pytest.mark.parametrize(
    ("op", "size", "message"),
    [
        (sequence, {"width": 257}, "at most 256 channels"),
        (step, {"width": 257}, "at most 256 channels"),
        (graph, {"width": 257}, "at most 256 channels"),
        (graph, {"agents": 129}, "at most 128 agents"),
        (gru, {"width": 257}, "at most 256 channels"),
        (mix, {"width": 257}, "at most 256 channels"),
    ],
)
def test_limits_bind_only_the_kernels(device, op, size, message):
    with pytest.raises(ValueError, match=message):
        op(device=device, backend="triton", **size)
    assert not op(device=device, backend="torch", **size).any()


def test_triton_on_the_cpu_needs_the_interpreter(device, monkeypatch):
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    with pytest.raises(RuntimeError, match="needs CUDA tensors or TRITON_INTERPRET=1"):
        graph(backend="triton")


@pytest.mark.parametrize(("installed", "on_cuda"), [(True, "triton"), (False, "torch")])
def test_default_backend(monkeypatch, installed, on_cuda):
    monkeypatch.setattr(twgq_kernels.backend, "HAS_TRITON", installed)
    assert default_backend(torch.device("cuda", 1)) == on_cuda
    assert default_backend("cpu") == "torch"


def test_tf32_follows_torch(use_precision):
    assert on_tensor_cores(use_precision("tf32"))
    assert not on_tensor_cores(use_precision("float32"))
    assert on_tensor_cores(torch.bfloat16)


WITHOUT_TRITON = """
import sys
sys.modules["triton"] = None
import torch
from twgq_kernels.selfcheck import check_kernels
sizes = dict(agents=2, temporal_width=16, dilations=[1], graph_width=16, graph_layers=1, slots=2,
             lengths=[3], dtype=torch.float32, step_dtype=torch.float32, device="cpu")
check_kernels(**sizes, backend="torch")
try:
    check_kernels(**sizes, backend="triton")
except RuntimeError as error:
    print(error)
"""


def test_runs_without_triton():
    run = subprocess.run([sys.executable, "-c", WITHOUT_TRITON], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "needs Triton, which is not installed" in run.stdout
