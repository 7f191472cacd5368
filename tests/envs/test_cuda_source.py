import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")
def test_the_step_compiles_as_a_kernel_that_allocates_nothing(tmp_path):
    ptx = tmp_path / "step.ptx"
    source = HERE.parents[1] / "csrc" / "sim"
    flags = ["-std=c++17", "-arch=sm_80", "-ptx", "-Werror=all-warnings", f"-I{source}"]
    result = subprocess.run(
        ["nvcc", *flags, HERE / "step_kernel.cu", "-o", ptx], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert ".entry" in ptx.read_text()
    assert "malloc" not in ptx.read_text()
