"""Scoring saved weights."""

import threading
from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from twgq_fast.config import ENV_SETTINGS, Config
from twgq_fast.envs.base import BatchedEnv
from twgq_fast.envs.pool.batch import ProcessPool
from twgq_fast.errors import UserError
from twgq_fast.files import replace_file
from twgq_fast.models.agent import Agent
from twgq_fast.settings import merge
from twgq_fast.training import checkpoint, environments, hardware, memory
from twgq_fast.training.player import make_player
from twgq_fast.training.run_folder import find_checkpoint
from twgq_fast.training.trainer import Seeds
from twgq_fast.training.trial import MAX_TEST_ENVS, play


def evaluate(
    path: str | Path,
    *,
    episodes: int = 200,
    map_name: str | None = None,
    env: str | None = None,
    seed: int = 0,
    device: str = "auto",
    settings: Mapping[str, Any] | None = None,
    env_factory: environments.Factory | None = None,
    save_replay: str | Path | None = None,
) -> dict[str, Any]:
    """Play greedy episodes with a checkpoint, or with the latest one of a run folder.

    `settings` change those of the environments. `save_replay` is a new file for StarCraft II's
    recording of the episodes, which one game then plays in turn.
    """
    file = find_checkpoint(Path(path))
    saved = checkpoint.load(file)
    changes = {"test_episodes": episodes, "seed": seed, "device": device, "kernels": "auto"}
    changes |= {key: value for key, value in [("map", map_name), ("env", env)] if value is not None}
    config, machine = hardware.resolve(_config(saved.config, changes, settings or {}))
    environments.check_factory(config, env_factory)
    replay_file = None if save_replay is None else _new_replay_file(Path(save_replay), config)
    episodes = config.test_episodes
    with ExitStack() as resources:
        battles: BatchedEnv
        if config.env == "sim":
            count = min(episodes, config.num_envs or episodes)
            environments.check_simulator(config, machine)
            battles = environments.open_simulator(config, machine, count, config.seed)
            resources.enter_context(closing(battles))
        else:
            resources.enter_context(hardware.torch_threads(machine.actor_threads))
            battles = _pool(config, env_factory, resources, alone=replay_file is not None)
            config = config.model_copy(update={"map": battles.name})
        agent = Agent(battles.spec, config)
        saved.copy_into(agent, config.map, "agent.")
        hardware.check_kernels(config, battles, machine, learns=False)
        # A few hundred wide steps would not repay a graph's capture and check.
        score = play(make_player(agent.to(machine.device), battles), episodes)
        result = {
            "checkpoint": str(file),
            "map": config.map,
            "env": config.env,
            "algo": config.algo,
            "env_steps": saved.env_steps,
            "episodes": episodes,
            **score.as_metrics(),
        }
        if isinstance(battles, ProcessPool):
            result |= {"env_restarts": battles.supervisor.restarts, "game": battles.game}
            if replay_file is not None:
                replace_file(replay_file, battles.replay())
                result["replay"] = str(replay_file)
    return result


def _config(trained: Config, changes: dict[str, Any], settings: Mapping[str, Any]) -> Config:
    allowed = (*ENV_SETTINGS, "cuda_simulator")
    if others := [key for key in settings if key.partition(".")[0] not in allowed]:
        raise UserError(f"eval cannot change {others[0]}; it takes {', '.join(allowed)}")
    dropped = {"sync", "threads", "stop_at_win_rate"}
    env = str(changes.get("env", trained.env)).lower()
    changes = changes | {"num_envs": MAX_TEST_ENVS if env == "sim" else None}
    if env != trained.env:
        dropped |= {"env_args", "episode_limit"}
    return Config(**merge(trained.model_dump(exclude=dropped) | changes, settings))


def _new_replay_file(path: Path, config: Config) -> Path:
    """Checked before the episodes are played, which may take an hour."""
    if config.env not in ("smac", "smacv2"):
        raise UserError("only StarCraft II saves replays; add --env smac")
    if path.exists():
        raise UserError(f"{path} already exists and is never overwritten; name a new file")
    if not path.parent.is_dir():
        raise UserError(f"cannot save {path}: there is no folder {path.parent}")
    return path


def _pool(
    config: Config, factory: environments.Factory | None, resources: ExitStack, *, alone: bool
) -> ProcessPool:
    # Neighbouring seeds would share workers' seeds, which count up.
    pool = environments.open_pool(
        config, factory, Seeds.of(config).test, threading.Event(), resources
    )
    wanted = 1 if alone else config.num_envs or memory.default_workers(pool.worker_bytes, [])
    pool.num_envs = min(wanted, config.test_episodes)
    memory.check_fits([memory.environment_need(pool.num_envs, pool.worker_bytes)])
    return pool
