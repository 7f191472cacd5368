"""Saved weights, and the environments that they are to play in."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from twgq_fast.config import ENV_SETTINGS, Config
from twgq_fast.envs.base import BatchedEnv
from twgq_fast.envs.pool.batch import ProcessPool
from twgq_fast.errors import UserError
from twgq_fast.models.agent import Agent
from twgq_fast.settings import merge
from twgq_fast.training import environments, hardware, memory
from twgq_fast.training.kernel_check import check_kernels
from twgq_fast.training.trained import Source, Trained, load_trained
from twgq_fast.training.trainer import Seeds
from twgq_fast.training.trial import MAX_TEST_ENVS


class Matchup:
    """Loads the weights and checks the settings for `command`, and starts nothing until `open`.

    Attributes:
        config: the run's, with the changes asked for.
    """

    def __init__(
        self,
        command: str,
        source: Source,
        *,
        episodes: int,
        map_name: str | Path | None,
        env: str | None,
        seed: int,
        device: str,
        settings: Mapping[str, Any] | None,
        env_factory: environments.Factory | None,
    ) -> None:
        settings = settings or {}
        self.trained = load_trained(source, map_name, env, settings)
        changes = {"test_episodes": episodes, "seed": seed, "device": device, "kernels": "auto"}
        changes |= {
            key: name for key, name in [("map", map_name), ("env", env)] if name is not None
        }
        config = _config(command, self.trained, changes, settings)
        self.config, self._machine = hardware.resolve(config)
        environments.check_factory(self.config, env_factory)
        self._factory = env_factory

    @contextmanager
    def open(self, *, alone: bool = False) -> Iterator[tuple[Agent, BatchedEnv]]:
        """The agent on its device, and the environments; with `alone`, only one process."""
        config, machine = self.config, self._machine
        with ExitStack() as resources:
            battles: BatchedEnv
            if config.env == "sim":
                count = min(config.test_episodes, config.num_envs or config.test_episodes)
                environments.check_simulator(config, machine)
                battles = environments.open_simulator(config, machine, count, config.seed)
                resources.enter_context(closing(battles))
            else:
                resources.enter_context(hardware.torch_threads(machine.actor_threads))
                # Neighbouring seeds would share workers' seeds, which count up.
                battles = environments.open_pool(
                    config, self._factory, Seeds.of(config).test, threading.Event(), resources
                )
                self.config = config = config.model_copy(update={"map": battles.name})
            agent = self.trained.build(battles.spec, config)
            self._fit_memory(agent, battles, alone)
            check_kernels(config, battles, machine, learns=False)
            yield agent.to(machine.device), battles

    def _fit_memory(self, agent: Agent, battles: BatchedEnv, alone: bool) -> None:
        """Settle the number of workers, and refuse more environments than there is memory for."""
        config, device = self.config, self._machine.device
        each, each_on_gpu = memory.player_bytes(agent, device)
        if isinstance(battles, ProcessPool):
            each += battles.worker_bytes
            wanted = 1 if alone else config.num_envs or memory.default_workers(each, [])
            battles.num_envs = min(wanted, config.test_episodes)
        memory.check_fits(memory.environment_needs(battles.num_envs, each, each_on_gpu, device))


def _config(
    command: str, weights: Trained, changes: dict[str, Any], settings: Mapping[str, Any]
) -> Config:
    trained, own = weights.config, weights.own_settings
    settings = {key: value for key, value in settings.items() if key not in own}
    allowed = (*ENV_SETTINGS, "cuda_simulator")
    if others := [key for key in settings if key.partition(".")[0] not in allowed]:
        raise UserError(f"{command} cannot change {others[0]}; it takes {', '.join(allowed + own)}")
    dropped = {"sync", "threads", "stop_at_win_rate"}
    env = str(changes.get("env", trained.env)).lower()
    changes = changes | {"num_envs": MAX_TEST_ENVS if env == "sim" else None}
    if env != trained.env:
        dropped |= {"env_args", "episode_limit", "reward_regeneration"}
    if "map" in changes:
        dropped.add("stored_scenario")  # a file that is named again is read again
    return Config(**merge(trained.model_dump(exclude=dropped) | changes, settings))
