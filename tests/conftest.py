"""Settings for every test: kernels run natively on a GPU, and interpreted where there is none."""

import os

# Before torch, as in the command: otherwise OpenMP's spinning stalls tests on a busy machine.
import twgq_fast  # noqa: F401

# isort: split
import pytest
import torch

from tests.stand_in.fixture import stand_in  # noqa: F401

# Triton reads this when a kernel is defined, so it has to be set before any is imported.
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"


@pytest.fixture
def device(monkeypatch: pytest.MonkeyPatch) -> torch.device:
    """Where backend="triton" runs: the GPU, or else the CPU under Triton's interpreter."""
    pytest.importorskip("triton", reason="Triton is not installed")
    if torch.cuda.is_available():
        return torch.device("cuda")
    from tests.kernels import interpreter

    interpreter.install(monkeypatch)
    return torch.device("cpu")
