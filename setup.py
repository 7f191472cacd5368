"""Builds each folder of csrc/ into an extension. None links against libtorch."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from pybind11.setup_helpers import ParallelCompile, Pybind11Extension
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

# Apple's compiler has no OpenMP; the CPU kernels then run on one thread.
# The warning is a false alarm from GCC 12's own AVX-512 header.
CPU = ["-fopenmp", "-Wno-maybe-uninitialized"] if sys.platform == "linux" else []
# Without contraction, a seed gives the same battle on processors with and without FMA. The
# simulator's loops are too short for -O3, and Python's own -fwrapv slows their indexing.
SIM = ["-pthread", "-ffp-contract=off", "-fno-trapping-math", "-O2", "-fno-wrapv"]
NVCC = shutil.which("nvcc")


def extension(name: str, folder: str, flags: list[str]) -> Pybind11Extension:
    files = sorted(Path("csrc", folder).iterdir())
    return Pybind11Extension(
        name,
        [str(file) for file in files if file.suffix == ".cpp"],
        depends=[str(file) for file in files if file.suffix == ".h"],
        cxx_std=17,
        extra_compile_args=["-O3", "-fno-math-errno", *flags],
        extra_link_args=flags,
    )


def cuda_simulator() -> Pybind11Extension:
    return Pybind11Extension(
        "twgq_fast._sim_cuda",
        ["csrc/sim_cuda/kernel.cu", "csrc/sim_cuda/module.cpp"],
        depends=[str(file) for file in Path("csrc").glob("sim*/*.h")],
        optional=True,  # a failure is a warning, and the simulator then runs on the CPU
    )


def nvcc(*arguments: str) -> str:
    try:
        command = [NVCC, *arguments]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise CompileError(f"nvcc failed: {error}") from error


def architectures() -> str:
    """Machine code for the A100 and the H100, and PTX, which a driver compiles for the rest."""
    known = {int(number) for number in re.findall(r"compute_(\d+)", nvcc("--list-gpu-arch"))}
    base = min((number for number in known if number >= 75), default=75)
    codes = [f"compute_{base}", *(f"sm_{number}" for number in (80, 90) if number in known)]
    return f"-gencode=arch=compute_{base},code=[{','.join(codes)}]"


class Build(build_ext):
    def build_extension(self, ext: Extension) -> None:
        if not ext.sources[0].endswith(".cu"):
            return super().build_extension(ext)
        target = Path(self.get_ext_fullpath(ext.name))
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)  # so that a failure installs no earlier build
        nvcc(
            *("-std=c++17", "-O2", "--fmad=false", architectures()),
            *("-shared", "--cudart=static", "-Xcompiler=-fPIC,-fvisibility=hidden"),
            "-Xlinker=--exclude-libs=ALL",  # torch's own CUDA runtime may be another version
            *(f"-I{folder}" for folder in [*ext.include_dirs, *self.include_dirs]),
            *(*ext.sources, "-o", str(target)),
        )


ParallelCompile().install()
setup(
    cmdclass={"build_ext": Build},
    ext_modules=[
        extension("twgq_fast._sim", "sim", SIM),
        *([cuda_simulator()] if NVCC else []),
        extension("twgq_kernels._cpu", "cpu", CPU),
    ],
)
