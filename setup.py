"""Builds each folder of csrc/ into an extension. None links against libtorch."""

import sys
from pathlib import Path

from pybind11.setup_helpers import ParallelCompile, Pybind11Extension
from setuptools import setup

# Apple's compiler has no OpenMP; the GRU scan then runs on one thread.
OPENMP = ["-fopenmp"] if sys.platform == "linux" else []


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


ParallelCompile().install()
setup(
    ext_modules=[
        # Without contraction, a seed gives the same battle on processors with and without FMA.
        extension("twgq_fast._sim", "sim", ["-pthread", "-ffp-contract=off", "-fno-trapping-math"]),
        extension("twgq_kernels._gru", "gru", OPENMP),
    ]
)
