"""Fitting a run to the machine: device, precision, kernels and threads."""

import ctypes
import os
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from twgq_fast.config import Config
from twgq_fast.envs.base import EnvSpec
from twgq_fast.envs.cores import available_cores
from twgq_fast.errors import UserError, unknown_name
from twgq_fast.training.run_scenario import settle_map
from twgq_kernels import Backend, default_backend
from twgq_kernels.backend import HAS_TRITON
from twgq_kernels.dense import fast_bf16

MAX_DEFAULT_THREADS = 16  # the products are too small to feed more
# With so few, a core lent to the actor costs the learner more than the actor's whole work.
IN_TURN_CORES = 2


@dataclass(frozen=True, kw_only=True, slots=True)
class Machine:
    """How a run uses this machine."""

    device: torch.device
    dtype: torch.dtype  # of the learner's matrix operands
    backend: Backend
    graphs: bool  # the update and the acting step are captured as CUDA graphs
    learner_threads: int
    actor_threads: int
    in_turn: bool  # the actor has no thread of its own, and acts when the learner needs episodes
    yields_threads: bool  # the learner takes fewer while other programs use the cores

    def storage(self, spec: EnvSpec) -> torch.dtype:
        """Replay's dtype. Features are rounded to bf16 only where the learner would do so."""
        if not spec.bounded:
            return torch.float32
        return torch.bfloat16 if self.dtype == torch.bfloat16 else torch.float16


def resolve(config: Config) -> tuple[Config, Machine]:
    """Settle what `config` leaves open, and write the choices that shape results into it."""
    device = _device(config.device)
    bf16 = fast_bf16(device) if config.precision == "auto" else config.precision == "bf16"
    if bf16 and device.type == "cuda" and not fast_bf16(device):
        raise UserError("precision is bf16, which this GPU lacks; use fp32")
    cores = config.threads or min(torch.get_num_threads(), available_cores(), MAX_DEFAULT_THREADS)
    all_on_cpu = config.env == "sim" and device.type == "cpu"
    in_turn = config.sync or (all_on_cpu and cores <= IN_TURN_CORES)
    learner_threads, actor_threads = _share_cores(config, cores, in_turn)
    backend = _backend(config, device)
    machine = Machine(
        device=device,
        dtype=torch.bfloat16 if bf16 else torch.float32,
        backend=backend,
        # The PyTorch routes size their work on the host, which a graph cannot repeat.
        graphs=config.cuda_graphs and device.type == "cuda" and backend == "triton",
        learner_threads=learner_threads,
        actor_threads=actor_threads,
        in_turn=in_turn,
        # Sums depend on the number of threads, which a repeatable run must therefore keep.
        yields_threads=all_on_cpu and config.threads is None and not config.sync,
    )
    chosen: dict[str, object] = {"precision": "bf16" if bf16 else "fp32"}
    if config.env == "sim":
        chosen["num_envs"] = config.num_envs or (64 if device.type == "cuda" else 16)
    return settle_map(config).model_copy(update=chosen), machine


def _share_cores(config: Config, cores: int, in_turn: bool) -> tuple[int, int]:
    """Threads for the learner, and for the actor with its environments."""
    if config.env != "sim":
        # The rest is the workers'. OpenMP's threads stall each other when they must share cores.
        return max(cores - 1 if config.threads else cores // 2, 1), 1
    actor = max(cores // 4, 1)
    # When each step is replayed many times, a core kept for the actor would mostly stand idle.
    light_actor = cores <= 4 and config.batch_size * config.updates_per_episode >= 16
    return cores if in_turn or light_actor else max(cores - actor, 1), actor


def _device(name: str) -> torch.device:
    name, gpus = name.lower(), torch.cuda.device_count()
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu":
        return torch.device(name)
    if not (match := re.fullmatch(r"cuda(?::([0-9]+))?", name)):
        raise UserError(unknown_name("device", name, ["auto", "cpu", "cuda", "cuda:0"]))
    index = int(match[1] or 0)
    if index >= gpus or not torch.cuda.is_available():
        nearest = f"cuda:{gpus - 1}" if torch.cuda.is_available() else "cpu"
        raise UserError(f"device is {name}, which torch cannot find; the nearest is {nearest}")
    return torch.device("cuda", index)


def _backend(config: Config, device: torch.device) -> Backend:
    if config.kernels == "auto":
        return default_backend(device)
    if config.kernels == "triton":
        if not HAS_TRITON:
            raise UserError("kernels is triton, but Triton is not installed; use torch")
        # The interpreter is not thread-safe, so it cannot serve an actor beside the learner.
        if device.type == "cpu" and not (os.environ.get("TRITON_INTERPRET") == "1" and config.sync):
            raise UserError("kernels is triton, which needs a CUDA device; use torch")
    return config.kernels


def keep_freed_memory() -> None:
    """Stop glibc from unmapping freed tensors, whose pages each update would fault in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**31 - 1)
        mallopt(mmap_max, 0)


def use_threads(count: int) -> None:
    """Set how many threads the calling thread's tensor operations use."""
    torch.get_num_threads()  # a thread's first query sets its count, and would undo ours
    torch.set_num_threads(count)


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
