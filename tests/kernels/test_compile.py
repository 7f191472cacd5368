"""Every kernel compiles for the A100 and the H100, as its launcher configures it."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.kernels.cases import DEFAULT_WIDTH, WIDTHS

pytest.importorskip("triton", reason="Triton is not installed")

KERNELS = {
    "sequence": {"tcn_forward", "tcn_backward", "tcn_weight_sums"},
    "step": {"tcn_step"},
    "graph": {"gcn_forward", "gcn_backward", "gcn_weight_sums"},
    "gru": {"gru_forward", "gru_backward", "gru_weight_sums"},
    "mix": {"mix_forward", "mix_backward"},
    "gather": {"gather_kernel"},
    "pick": {"pick_forward"},
    "returns": {"returns_forward"},
}
CONVOLUTIONS = ("sequence", "step", "graph")
SHARED_BYTES = {80: 163 * 1024, 90: 227 * 1024}
CONSUMER_SHARED_BYTES = 99 * 1024


class Case(NamedTuple):
    op: str
    width: int
    precision: str
    agents: int
    arch: int

    def __str__(self):
        return f"{self.op}-{self.width}-{self.precision}-{self.agents}agents-sm{self.arch}"


SHAPES = [
    *((op, width, precision, 27) for op in CONVOLUTIONS for width, precision in WIDTHS),
    # Only the graph's tile depends on the team: these are its smallest and largest.
    ("graph", DEFAULT_WIDTH, "float32", 3),
    ("graph", DEFAULT_WIDTH, "bfloat16", 128),
    ("graph", 256, "tf32", 128),
    ("gru", DEFAULT_WIDTH, "bfloat16", 27),
    ("mix", DEFAULT_WIDTH, "bfloat16", 27),
    ("pick", 18, "float32", 27),
    ("returns", 1, "float32", 1),
    ("gather", DEFAULT_WIDTH, "bfloat16", 10),
]
CASES = [
    *(Case(*shape, arch) for shape in SHAPES for arch in SHARED_BYTES),
    # The scan has the same instructions on both targets. These need the most shared memory.
    Case("gru", DEFAULT_WIDTH, "tf32", 27, 90),
    Case("gru", 256, "bfloat16", 27, 80),
]
DEFAULTS = [case for case in CASES if case.width == DEFAULT_WIDTH and case.agents <= 27]


@pytest.fixture(scope="module")
def launches():
    """For each case, a report on every launch that the op makes at 1, 16 and 1,001 steps."""
    environment = {key: value for key, value in os.environ.items() if key != "TRITON_INTERPRET"}

    def compile_cases(cases):
        request = json.dumps([case._asdict() | {"steps": [1, 16, 1001]} for case in cases])
        command = [sys.executable, Path(__file__).with_name("compile_probe.py"), request]
        run = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert run.returncode == 0, run.stderr
        return zip(cases, json.loads(run.stdout), strict=True)

    workers = min(os.cpu_count() or 1, 8)
    with ThreadPoolExecutor(workers) as pool:
        shares = pool.map(compile_cases, [CASES[first::workers] for first in range(workers)])
        return dict(pair for share in shares for pair in share)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_fits_shared_memory_without_atomics(launches, case):
    limit = CONSUMER_SHARED_BYTES if case.agents <= 64 else SHARED_BYTES[case.arch]
    for kernel in launches[case]:
        assert kernel["shared"] <= limit, kernel
        assert not kernel["atomics"], kernel


@pytest.mark.parametrize("case", CASES, ids=str)
def test_one_binary_serves_every_layer_and_number_of_rows(launches, case):
    assert {kernel["name"] for kernel in launches[case]} == KERNELS[case.op]
    # The GRU has a second forward kernel, which saves nothing for gradients, and the gather is
    # given three dtypes.
    binaries = {kernel["binary"] for kernel in launches[case]}
    assert len(binaries) <= len(KERNELS[case.op]) + {"gru": 1, "gather": 2}.get(case.op, 0)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_tensor_cores_unless_tf32_is_forbidden(launches, case):
    expected = case.precision != "float32" and case.op not in ("mix", "gather")  # no products
    for kernel in launches[case]:
        assert (kernel["mma"] or kernel["wgmma"]) == expected, kernel


@pytest.mark.parametrize("case", DEFAULTS, ids=str)
def test_no_spills_at_the_default_width(launches, case):
    for kernel in launches[case]:
        assert kernel["stack"] == 0, kernel


def in_bfloat16(*ops):
    cases = [case for case in DEFAULTS if case.precision == "bfloat16" and case.op in ops]
    return pytest.mark.parametrize("case", cases, ids=str)


@in_bfloat16("gru")
def test_the_scan_fetches_ahead(launches, case):
    for kernel in launches[case]:
        assert kernel["wide_loads"] and kernel["prefetches"], kernel


@in_bfloat16(*CONVOLUTIONS)
def test_bfloat16_takes_the_fast_instructions(launches, case):
    for kernel in launches[case]:
        assert kernel["wide_loads"], kernel
        assert kernel["wgmma"] == (case.arch == 90 and case.op != "step"), kernel
        # Anywhere else, a prefetch could overtake the store that it depends on.
        assert kernel["prefetches"] == kernel["name"].endswith("weight_sums"), kernel
