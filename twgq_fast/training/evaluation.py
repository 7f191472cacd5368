"""Scoring saved weights."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from twgq_fast.config import Config
from twgq_fast.envs.pool.batch import ProcessPool
from twgq_fast.errors import UserError
from twgq_fast.files import replace_file
from twgq_fast.training.environments import Factory
from twgq_fast.training.matchup import Matchup
from twgq_fast.training.player import make_player
from twgq_fast.training.trained import Source
from twgq_fast.training.trial import play


def evaluate(
    path: Source,
    *,
    episodes: int = 200,
    map_name: str | Path | None = None,
    env: str | None = None,
    seed: int = 0,
    device: str = "auto",
    settings: Mapping[str, Any] | None = None,
    env_factory: Factory | None = None,
    save_replay: str | Path | None = None,
) -> dict[str, Any]:
    """Play greedy episodes with a checkpoint, or with the latest one of a run folder.

    `path` may also be PyMARL's agent.th, a folder of it, or its state_dict; these need `map_name`.
    `settings` change those of the environments. `save_replay` is a new file for StarCraft II's
    recording of the episodes, which one game then plays in turn.
    """
    matchup = Matchup(
        "eval",
        path,
        episodes=episodes,
        map_name=map_name,
        env=env,
        seed=seed,
        device=device,
        settings=settings,
        env_factory=env_factory,
    )
    replay_file = (
        None if save_replay is None else _new_replay_file(Path(save_replay), matchup.config)
    )
    with matchup.open(alone=replay_file is not None) as (agent, battles):
        trained, config = matchup.trained, matchup.config
        # A few hundred wide steps would not repay a graph's capture and check.
        score = play(make_player(agent, battles), config.test_episodes)
        result: dict[str, Any] = {
            "checkpoint": None if trained.file is None else str(trained.file),
            "map": config.map,
            "env": config.env,
            "algo": trained.algo,
            "env_steps": trained.env_steps,
            "episodes": config.test_episodes,
            **score.as_metrics(),
        }
        if isinstance(battles, ProcessPool):
            result |= {"env_restarts": battles.supervisor.restarts, "game": battles.game}
            if replay_file is not None:
                replace_file(replay_file, battles.replay())
                result["replay"] = str(replay_file)
    return result


def _new_replay_file(path: Path, config: Config) -> Path:
    """Checked before the episodes are played, which may take an hour."""
    if config.env not in ("smac", "smacv2"):
        raise UserError("only StarCraft II saves replays; add --env smac")
    if path.exists():
        raise UserError(f"{path} already exists and is never overwritten; name a new file")
    if not path.parent.is_dir():
        raise UserError(f"cannot save {path}: there is no folder {path.parent}")
    return path
