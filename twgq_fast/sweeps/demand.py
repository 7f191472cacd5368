"""What a run will need of a machine. Working that out also checks its map and its weights."""

import json
import math
import re
import threading
from contextlib import ExitStack, closing
from dataclasses import replace

import torch

from twgq_fast.config import Config
from twgq_fast.envs.base import EnvSpec
from twgq_fast.envs.cores import ENVS_PER_CORE
from twgq_fast.envs.games import sc2_install
from twgq_fast.envs.games.smac import SmacGame
from twgq_fast.envs.simulator import SimulatorEnv
from twgq_fast.errors import UserError, unknown_name
from twgq_fast.sweeps.placement import Demand
from twgq_fast.training import environments, hardware, memory, wandb_log
from twgq_fast.training.run_scenario import scenario_of

PROCESS = memory.RESERVE + memory.LIBRARIES
CUDA_CONTEXT = 2**30  # on the GPU, and as much again on the host
GRAIN = 2**28  # so that similar runs ask for the same, and can take over one Ray worker
WORKER_CORES = 4  # the fewest for a run on workers whose number is left open
# Of a run whose game is installed only on the cluster's nodes, so that its sizes are unknown.
UNKNOWN_REPLAY = 4 * 2**30


class Estimator:
    """For runs on this machine, or on a cluster, whose nodes may have what this one lacks."""

    def __init__(self, *, has_gpus: bool, is_local: bool) -> None:
        self._has_gpus, self._is_local = has_gpus, is_local
        self._games: dict[str, tuple[EnvSpec, int] | None] = {}

    def demand(self, config: Config) -> Demand:
        if self._is_local:
            hardware.resolve(config)  # refuses a device or kernels that are not here
            wandb_log.check(config)
        on_gpu, gpu = self._device(config.device.lower())
        key = json.dumps(config.model_dump(include={"map", "env", "env_args", "episode_limit"}))
        if key not in self._games:
            self._games[key] = self._open(config)
        host = device = each = each_on_gpu = 0.0
        if (game := self._games[key]) is None:
            host, each = UNKNOWN_REPLAY, SmacGame.process_bytes
        else:
            spec, worker_bytes = game
            plain = {"device": "cpu", "kernels": "torch", "precision": "fp32"}
            _, machine = hardware.resolve(config.model_copy(update=plain))
            machine = replace(machine, device=torch.device("cuda" if on_gpu else "cpu"))
            needs = memory.learning_needs(config, spec, machine)
            needs += memory.testing_needs(config, spec, machine)
            fixed = sum(need.total for need in needs)
            host, device = (0, fixed) if on_gpu else (fixed, 0)
            each, each_on_gpu = memory.slot_bytes(config, spec, machine)
            each += worker_bytes

        envs = config.num_envs or (64 if config.env == "sim" else 0)
        cores = 1 if config.env == "sim" else math.ceil(envs / ENVS_PER_CORE) or WORKER_CORES
        gpu_envs = envs or memory.MAX_DEFAULT_WORKERS
        total = PROCESS + on_gpu * CUDA_CONTEXT + host + envs * each
        return Demand(
            cores=config.threads or cores,
            most_cores=config.threads or max(cores, hardware.MAX_DEFAULT_THREADS),
            memory=math.ceil(total / GRAIN) * GRAIN,
            memory_per_core=0 if envs else ENVS_PER_CORE * each,
            gpu_memory=on_gpu * (CUDA_CONTEXT + device + gpu_envs * each_on_gpu),
            gpu=gpu,
        )

    def _device(self, name: str) -> tuple[bool, int | None]:
        """Whether the run takes a GPU, and which if it says."""
        if name in ("auto", "cpu", "cuda"):
            return name == "cuda" or (name == "auto" and self._has_gpus), None
        if not (match := re.fullmatch(r"cuda:([0-9]+)", name)):
            raise UserError(unknown_name("device", name, ["auto", "cpu", "cuda"]))
        if not self._is_local:
            raise UserError(f"device is {name}, but Ray chooses each run's GPU; use cuda")
        return True, int(match[1])

    def _open(self, config: Config) -> tuple[EnvSpec, int] | None:
        """The game's sizes, and the memory of a worker. No game is launched."""
        if config.env == "sim":
            with closing(SimulatorEnv(scenario_of(config), threads=1)) as simulator:
                return simulator.spec, 0
        if config.env != "pettingzoo" and not self._is_local:
            try:
                sc2_install.game_folder()
            except sc2_install.NotInstalled:
                return None
        with ExitStack() as resources:
            pool = environments.open_pool(config, None, 0, threading.Event(), resources)
            return pool.spec, pool.worker_bytes
