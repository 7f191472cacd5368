"""Opening the environments that a Config names."""

import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

from twgq_fast.config import Config
from twgq_fast.envs import device_simulator
from twgq_fast.envs.base import BatchedEnv
from twgq_fast.envs.games.base import Game
from twgq_fast.envs.games.pettingzoo import open_pettingzoo
from twgq_fast.envs.games.pymarl import from_factory
from twgq_fast.envs.games.smac import open_smac, open_smacv2
from twgq_fast.envs.pool.batch import ProcessPool
from twgq_fast.envs.pool.supervisor import Phase, Supervisor
from twgq_fast.envs.simulator import SimulatorEnv
from twgq_fast.errors import UserError
from twgq_fast.training.hardware import Machine
from twgq_fast.training.run_scenario import scenario_of

Factory = Callable[..., Any]


def check_factory(config: Config, factory: Factory | None) -> None:
    if config.env == "factory" and factory is None:
        raise UserError("env is factory, which needs env_factory; call this from Python with it")
    if config.env != "factory" and factory is not None:
        raise UserError(f"env_factory is given, but env is {config.env}; set env to 'factory'")
    if factory is not None and not callable(factory):
        raise UserError("env_factory must be a function or class that makes an environment")


def simulates_on_device(config: Config, machine: Machine) -> bool:
    device = machine.device
    return config.cuda_simulator and device.type == "cuda" and device_simulator.usable(device)


def check_simulator(config: Config, machine: Machine) -> None:
    """Stop unless the simulator on the GPU, if the run uses it, agrees with the CPU's."""
    if simulates_on_device(config, machine):
        device_simulator.check_against_cpu(scenario_of(config), machine.device)


def open_simulator(
    config: Config, machine: Machine, count: int, seed: int, *, threads: int | None = None
) -> BatchedEnv:
    """`count` battles, on the GPU if they can be, or else on `threads` of the CPU."""
    if not simulates_on_device(config, machine):
        return SimulatorEnv(scenario_of(config), count, seed, threads=threads)
    return device_simulator.DeviceSimulator(scenario_of(config), count, seed, machine.device)


def _opener(config: Config, factory: Factory | None) -> Callable[[int], Game]:
    if factory is not None:
        return partial(from_factory, factory, config.map, config.env_args)
    if config.env == "pettingzoo":
        return partial(open_pettingzoo, config.map, config.env_args, config.episode_limit)
    return partial(open_smac if config.env == "smac" else open_smacv2, config.map, config.env_args)


def open_pool(
    config: Config, factory: Factory | None, seed: int, stop: threading.Event, resources: ExitStack
) -> ProcessPool:
    """A pool of one environment that has not been launched. `resources` closes it."""
    timeouts: dict[Phase, float] = {
        "launch": config.launch_timeout,
        "reset": config.reset_timeout,
        "step": config.step_timeout,
    }
    supervisor = Supervisor(_opener(config, factory), seed, timeouts, config.launch_attempts)
    resources.enter_context(closing(supervisor))
    return ProcessPool(supervisor, stop, lockstep=config.sync)
