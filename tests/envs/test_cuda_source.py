"""What can be known of the simulator's kernel without a GPU."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from twgq_fast.envs.device_simulator import is_built

KERNEL = Path(__file__).resolve().parents[2] / "csrc" / "sim_cuda" / "kernel.cu"

pytestmark = pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")


def test_installing_with_nvcc_builds_the_cuda_part():
    assert is_built()


def test_the_kernel_is_small_and_rounds_as_the_cpu_does(tmp_path):
    flags = ["-std=c++17", "--fmad=false", "-arch=sm_80", "-Werror=all-warnings", "-Xptxas=-v"]
    result = subprocess.run(
        ["nvcc", *flags, "-cubin", "--keep", KERNEL], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr

    def figure(pattern):
        return max(map(int, re.findall(pattern, result.stderr)))

    assert figure(r"Used (\d+) registers") <= 128
    assert figure(r"(\d+) bytes spill") == 0
    # The driver sets aside 1 KiB for every thread that could run. More would cost gigabytes.
    assert figure(r"(\d+) bytes stack frame") <= 1024

    ptx = (tmp_path / "kernel.ptx").read_text()
    assert "sqrt.rn.f32" in ptx
    assert not re.findall(r"malloc|\b(?:fma|mad)\.r|\.approx|\.ftz|\.full", ptx)
