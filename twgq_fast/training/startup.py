"""Putting a run together, and refusing one that cannot work before anything is written."""

import threading
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from twgq_fast.config import Config
from twgq_fast.envs.base import BatchedEnv
from twgq_fast.envs.data_file import expand_home
from twgq_fast.envs.pool.batch import ProcessPool
from twgq_fast.models.networks import Networks
from twgq_fast.training import checkpoint, environments, hardware, memory, origins
from twgq_fast.training.acting_check import check_acting
from twgq_fast.training.hardware import Machine
from twgq_fast.training.kernel_check import check_kernels
from twgq_fast.training.plugin_check import check_plugins
from twgq_fast.training.saved_state import SavedState
from twgq_fast.training.trainer import Seeds, Trainer


@dataclass(frozen=True, slots=True)
class Parts:
    config: Config  # with its open choices settled
    machine: Machine
    trainer: Trainer
    pool: ProcessPool | None  # None on the simulator
    resources: ExitStack  # closed when the run ends


def assemble(
    config: Config,
    factory: environments.Factory | None,
    stop: threading.Event,
    resources: ExitStack,
    state: SavedState | None = None,
    worker_events: int = 0,
    init_copy: Path | None = None,
) -> Parts:
    """A trainer at its start or at `state`. `resources` ends its threads and processes.

    `worker_events` counts those that the run has recorded, so that new workers get new seeds.
    """
    environments.check_factory(config, factory)
    if config.init_from is not None and state is None:
        source = str(expand_home(config.init_from).absolute())
        config = config.model_copy(update={"init_from": source})
    weights = origins.initial_weights(config, init_copy) if state is None else state.weights
    config, machine = hardware.resolve(config)
    hardware.keep_freed_memory()
    resources.enter_context(hardware.torch_threads(machine.learner_threads))
    seeds = Seeds.of(config)

    env: BatchedEnv
    if config.env == "sim":
        assert config.num_envs is not None
        environments.check_simulator(config, machine)
        env = environments.open_simulator(
            config, machine, config.num_envs, seeds.env, threads=machine.actor_threads
        )
        resources.enter_context(closing(env))
        pool = None
    else:
        [seed] = np.random.SeedSequence([seeds.env, worker_events]).generate_state(1).tolist()
        env = pool = environments.open_pool(config, factory, seed, stop, resources)
    check_plugins(config, env.spec)
    needs = memory.learning_needs(config, env.spec, machine)
    needs += memory.testing_needs(config, env.spec, machine)
    each, each_on_gpu = memory.slot_bytes(config, env.spec, machine)
    if pool is not None:
        each += pool.worker_bytes
        pool.num_envs = config.num_envs or memory.default_workers(each, needs)
        config = config.model_copy(update={"map": pool.name, "num_envs": pool.num_envs})
    needs += memory.environment_needs(env.num_envs, each, each_on_gpu, machine.device)
    memory.check_fits(needs)
    check_kernels(config, env, machine)
    check_acting(config, env, machine)
    if machine.graphs:
        from twgq_fast.training.update_check import check_update  # which imports Triton

        check_update(config, env.spec, machine)

    networks = Networks(env.spec, config, seeds.weights)
    if weights is not None:
        weights.copy_into(networks, config.map)
    trainer = Trainer(env, networks.to(machine.device), config, machine)
    resources.callback(trainer.exchange.pause)
    if state is not None:
        with checkpoint.reading(state.path):
            trainer.load_state_dict(state.tree["trainer"], state.replay())
    return Parts(config, machine, trainer, pool, resources)
