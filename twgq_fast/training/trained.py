"""Loading saved weights, ours or PyMARL's."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from twgq_fast.config import Config
from twgq_fast.envs.base import EnvSpec
from twgq_fast.errors import UserError
from twgq_fast.models.agent import Agent
from twgq_fast.training import checkpoint, pymarl_files
from twgq_fast.training.pymarl_agent import INPUT_SETTINGS, PymarlAgent
from twgq_fast.training.run_files import LATEST
from twgq_fast.training.run_folder import find_checkpoint

Source = str | Path | Mapping[str, Any]


@dataclass(frozen=True, kw_only=True, slots=True)
class Trained:
    """Weights, with the settings that they were trained under."""

    file: Path | None
    algo: str
    env_steps: int | None
    config: Config
    build: Callable[[EnvSpec, Config], Agent]
    own_settings: tuple[str, ...] = ()  # that `build` has taken, and Config does not know


def load_trained(
    source: Source,
    map_name: str | Path | None,
    env: str | None,
    settings: Mapping[str, Any],
) -> Trained:
    """A run folder or checkpoint; or PyMARL's agent.th, a folder of it, or its state_dict."""
    if isinstance(source, Mapping):
        file, agent = None, PymarlAgent.of("the state_dict", source, settings)
    elif file := pymarl_files.find_agent(Path(source)):
        agent = PymarlAgent.of(str(file), pymarl_files.read(file), settings)
    else:
        return _load_checkpoint(Path(source))
    if map_name is None:
        raise UserError(f"{agent.name} does not name its map; add --map. {agent.fitting_maps()}")
    return Trained(
        file=file,
        algo="pymarl",
        env_steps=None if file is None else pymarl_files.step_of(file),
        # PyMARL acts in float32, and bf16 would change some of its greedy actions.
        config=Config(map=map_name, env=env or "sim", algo="qmix", precision="fp32"),
        build=agent.build,
        own_settings=INPUT_SETTINGS,
    )


def _load_checkpoint(path: Path) -> Trained:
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
    return Trained(
        file=file, algo=config.algo, env_steps=saved.env_steps, config=config, build=build
    )
