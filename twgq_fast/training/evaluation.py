"""Scoring saved weights."""

import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from twgq_fast.config import ENV_SETTINGS, Config
from twgq_fast.envs.base import BatchedEnv, EnvSpec
from twgq_fast.envs.pool.batch import ProcessPool
from twgq_fast.errors import UserError
from twgq_fast.files import replace_file
from twgq_fast.models.agent import Agent
from twgq_fast.settings import merge
from twgq_fast.training import checkpoint, environments, hardware, memory, pymarl_files
from twgq_fast.training.player import make_player
from twgq_fast.training.pymarl_agent import INPUT_SETTINGS, PymarlAgent
from twgq_fast.training.run_folder import LATEST, find_checkpoint
from twgq_fast.training.trainer import Seeds
from twgq_fast.training.trial import MAX_TEST_ENVS, play


@dataclass(frozen=True, kw_only=True, slots=True)
class _Trained:
    """Weights to score, ours or PyMARL's."""

    file: Path | None
    algo: str
    env_steps: int | None
    config: Config
    build: Callable[[EnvSpec, Config], Agent]
    own_settings: tuple[str, ...] = ()  # that `build` has taken, and Config does not know


def evaluate(
    path: str | Path | Mapping[str, Any],
    *,
    episodes: int = 200,
    map_name: str | Path | None = None,
    env: str | None = None,
    seed: int = 0,
    device: str = "auto",
    settings: Mapping[str, Any] | None = None,
    env_factory: environments.Factory | None = None,
    save_replay: str | Path | None = None,
) -> dict[str, Any]:
    """Play greedy episodes with a checkpoint, or with the latest one of a run folder.

    `path` may also be PyMARL's agent.th, a folder of it, or its state_dict; these need `map_name`.
    `settings` change those of the environments. `save_replay` is a new file for StarCraft II's
    recording of the episodes, which one game then plays in turn.
    """
    settings = settings or {}
    trained = _load(path, map_name, env, settings)
    changes = {"test_episodes": episodes, "seed": seed, "device": device, "kernels": "auto"}
    changes |= {key: value for key, value in [("map", map_name), ("env", env)] if value is not None}
    config, machine = hardware.resolve(_config(trained, changes, settings))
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
        agent = trained.build(battles.spec, config)
        hardware.check_kernels(config, battles, machine, learns=False)
        # A few hundred wide steps would not repay a graph's capture and check.
        score = play(make_player(agent.to(machine.device), battles), episodes)
        result: dict[str, Any] = {
            "checkpoint": None if trained.file is None else str(trained.file),
            "map": config.map,
            "env": config.env,
            "algo": trained.algo,
            "env_steps": trained.env_steps,
            "episodes": episodes,
            **score.as_metrics(),
        }
        if isinstance(battles, ProcessPool):
            result |= {"env_restarts": battles.supervisor.restarts, "game": battles.game}
            if replay_file is not None:
                replace_file(replay_file, battles.replay())
                result["replay"] = str(replay_file)
    return result


def _load(
    source: str | Path | Mapping[str, Any],
    map_name: str | Path | None,
    env: str | None,
    settings: Mapping[str, Any],
) -> _Trained:
    if isinstance(source, Mapping):
        file, agent = None, PymarlAgent.of("the state_dict", source, settings)
    elif file := pymarl_files.find_agent(Path(source)):
        agent = PymarlAgent.of(str(file), pymarl_files.read(file), settings)
    else:
        return _load_checkpoint(Path(source))
    if map_name is None:
        raise UserError(f"{agent.name} does not name its map; add --map. {agent.fitting_maps()}")
    return _Trained(
        file=file,
        algo="pymarl",
        env_steps=None if file is None else pymarl_files.step_of(file),
        # PyMARL acts in float32, and bf16 would change some of its greedy actions.
        config=Config(map=map_name, env=env or "sim", algo="qmix", precision="fp32"),
        build=agent.build,
        own_settings=INPUT_SETTINGS,
    )


def _load_checkpoint(path: Path) -> _Trained:
    if path.is_dir() and not (path / LATEST).exists():
        raise UserError(
            f"{path} is not a run folder: it has no {LATEST}. Nor is PyMARL's "
            f"{pymarl_files.AGENT} in it, or in a folder in it that is named after a step"
        )
    file = find_checkpoint(path)
    saved = checkpoint.load(file)

    def build(spec: EnvSpec, config: Config) -> Agent:
        agent = Agent(spec, config)
        saved.copy_into(agent, config.map, "agent.")
        return agent

    config = saved.config
    return _Trained(
        file=file, algo=config.algo, env_steps=saved.env_steps, config=config, build=build
    )


def _config(weights: _Trained, changes: dict[str, Any], settings: Mapping[str, Any]) -> Config:
    trained, own = weights.config, weights.own_settings
    settings = {key: value for key, value in settings.items() if key not in own}
    allowed = (*ENV_SETTINGS, "cuda_simulator")
    if others := [key for key in settings if key.partition(".")[0] not in allowed]:
        raise UserError(f"eval cannot change {others[0]}; it takes {', '.join(allowed + own)}")
    dropped = {"sync", "threads", "stop_at_win_rate"}
    env = str(changes.get("env", trained.env)).lower()
    changes = changes | {"num_envs": MAX_TEST_ENVS if env == "sim" else None}
    if env != trained.env:
        dropped |= {"env_args", "episode_limit", "reward_regeneration"}
    if "map" in changes:
        dropped.add("stored_scenario")  # a file that is named again is read again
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
