"""Fixtures that run a kernel test on both backends and in each precision."""

import warnings

import pytest
import torch

from twgq_kernels import _cpu, cpu
from twgq_kernels.selfcheck.inputs import RandomInputs


@pytest.fixture
def nan_allocations():
    """Fill fresh tensors with NaN, so that an output which a kernel fails to write shows."""
    torch.use_deterministic_algorithms(True, warn_only=True)
    assert torch.zeros(1).new_empty(4).isnan().all()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*deterministic")
        # The interpreter computes with NumPy, which warns of the infinities that tests plant.
        warnings.filterwarnings("ignore", "(overflow|invalid value) encountered", RuntimeWarning)
        yield
    torch.use_deterministic_algorithms(False)


@pytest.fixture(params=["torch", "triton"])
def backend(request, nan_allocations):
    return request.param


@pytest.fixture
def random(request, backend):
    """Random inputs on the device where `backend` runs. The torch backend needs no Triton."""
    if backend == "triton":
        return RandomInputs(request.getfixturevalue("device"))
    return RandomInputs("cuda" if torch.cuda.is_available() else "cpu")


@pytest.fixture(params=[*_cpu.FLOAT32, *_cpu.BFLOAT16, "stock-float32", "stock-bfloat16"])
def cpu_dtype(request, monkeypatch, nan_allocations):
    """Run on each instruction set's C++ kernels and without any. Gives the operands' dtype."""
    name = request.param
    dtype = torch.bfloat16 if name in (*_cpu.BFLOAT16, "stock-bfloat16") else torch.float32
    kernels = (_cpu.FLOAT32 | _cpu.BFLOAT16).get(name)
    for table in ("KERNELS", "PRODUCT_KERNELS"):
        monkeypatch.setattr(cpu, table, {dtype: kernels} if kernels else {})
    threads = torch.get_num_threads()
    torch.set_num_threads(3)  # uneven shares, where an op has work enough
    yield dtype
    torch.set_num_threads(threads)


@pytest.fixture
def use_precision():
    """Turn "tf32" or a dtype's name into the operand dtype, and set torch's matmul flag to suit."""
    matmul = torch.backends.cuda.matmul
    before = matmul.fp32_precision

    def use(precision):
        tf32 = precision == "tf32"
        matmul.fp32_precision = "tf32" if tf32 else "ieee"
        return torch.float32 if tf32 else getattr(torch, precision)

    yield use
    matmul.fp32_precision = before
