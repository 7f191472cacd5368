"""What a run can take from an earlier one: its weights to start from, or its state to resume."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from twgq_fast.config import ARCHITECTURE, FAULT_SETTINGS, Config
from twgq_fast.errors import UserError
from twgq_fast.settings import merge
from twgq_fast.training import checkpoint, logs
from twgq_fast.training.checkpoint import Checkpoint
from twgq_fast.training.run_files import CONFIG, LATEST, METRICS, read_summary, saved_states
from twgq_fast.training.run_folder import RunFolder, find_checkpoint
from twgq_fast.training.saved_state import SavedState
from twgq_fast.yaml_file import read_yaml

# The settings that a saved state does not depend on.
CHANGEABLE = (
    "steps",
    "stop_at_win_rate",
    "device",
    "kernels",
    "cuda_graphs",
    "cuda_simulator",
    "threads",
    "max_policy_lag",
    "learning_rate",
    "grad_clip",
    "replay_episodes",
    "test_interval",
    "test_episodes",
    *FAULT_SETTINGS,
    "checkpoint_seconds",
    "checkpoint_replay",
    "wandb_project",
)


def initial_weights(config: Config, copy: Path | None = None) -> Checkpoint | None:
    """The weights that `init_from` names, if they are of the networks that `config` describes."""
    if config.init_from is None:
        return None
    source = checkpoint.load(copy or find_checkpoint(Path(config.init_from)))
    theirs = source.config.model_dump(mode="json", include=set(ARCHITECTURE))
    ours = config.model_dump(mode="json")
    if differing := [f"{key}={value}" for key, value in theirs.items() if value != ours[key]]:
        raise UserError(f"{config.init_from} has other networks; set {', '.join(differing)}")
    return source


def check_resumable(path: Path) -> None:
    if not path.exists():
        raise UserError(f"{path} does not exist")
    if not (path / CONFIG).is_file():
        raise UserError(f"{path} is not a run folder: it has no {CONFIG}")
    has_results = (path / LATEST).exists() or logs.whole_lines(path / METRICS)
    if has_results and not saved_states(path):
        raise UserError(
            f"{path} holds weights but no saved state, so it cannot be resumed; "
            f"start a new run from them with `twgq train --config {path / CONFIG} "
            f"--init-from {path} --set epsilon_start=0.05`"
        )


def resumed(
    folder: RunFolder, changes: Mapping[str, Any], warn: Callable[[str], None]
) -> tuple[Config, SavedState | None]:
    """The run's settings with `changes`, and its state unless it was killed before saving one."""
    config = Config(**merge(read_yaml(folder.path / CONFIG), changes))
    state = folder.states.load(warn)
    if state is None:
        return config, None
    before = state.weights.config
    # Only the simulator's battles under way are saved.
    changeable = CHANGEABLE if before.env == "sim" else (*CHANGEABLE, "num_envs")
    for key, value in before:
        if key not in changeable and getattr(config, key) != value:
            was = "another" if key == "stored_scenario" else value
            raise UserError(
                f"{key} was {was}, and cannot change when a run is resumed. "
                f"These can: {', '.join(changeable)}"
            )
    if config.steps != before.steps and config.steps <= state.weights.env_steps:
        raise UserError(
            f"steps is the run's new total, and it has played {state.weights.env_steps:,} already"
        )
    return config, state


def final_summary(
    folder: RunFolder, config: Config, state: SavedState | None
) -> dict[str, Any] | None:
    """The summary of a run that has nothing left to do under `config`."""
    summary = read_summary(folder.path)
    if summary is None or state is None or summary["status"] == "interrupted":
        return None
    is_unchanged = config == state.weights.config
    return summary if is_unchanged or summary["env_steps"] >= config.steps else None
