"""A sweep's folder: how far each run has come, and making a run's folder ready for `resume`."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from twgq_fast.config import FAULT_SETTINGS, Config
from twgq_fast.errors import TrainingError, UserError
from twgq_fast.files import replace_file, writing
from twgq_fast.sweeps.plan import Run, essentials
from twgq_fast.training import checkpoint
from twgq_fast.training.run_files import (
    CHECKPOINTS,
    CONFIG,
    LABEL,
    LATEST,
    SUMMARY,
    read_summary,
    saved_states,
)
from twgq_fast.training.run_folder import RunFolder
from twgq_fast.training.saved_state import WEIGHTS
from twgq_fast.yaml_file import read_yaml

# config.yaml has these as the machine settled them, so what the sweep asked for is kept beside it.
REQUESTED, _OPEN = "requested.json", {"precision", "num_envs"}
# How a run is carried out rather than what it is. Unfinished runs take up a change in these.
_INCIDENTAL = {
    "device",
    "kernels",
    "cuda_graphs",
    "cuda_simulator",
    "threads",
    "checkpoint_seconds",
    "checkpoint_replay",
    "wandb_project",
    *FAULT_SETTINGS,
}

Status = Literal["new", "unfinished", "finished", "interrupted", "failed"]


@dataclass(frozen=True, slots=True)
class Result:
    """Where a run stands."""

    name: str
    folder: Path
    status: Status
    summary: dict[str, Any] | None = None  # of a finished run
    error: str | None = None  # of a failed one


@contextmanager
def held(out: Path) -> Iterator[None]:
    """Keep other sweeps out of the folder `out`, with the lock that a run has on its own."""
    if (out / CONFIG).exists() and (out / CHECKPOINTS).exists():
        raise UserError(f"{out} is a run folder; choose another --out")
    with ExitStack() as lock:
        try:
            out.mkdir(parents=True, exist_ok=True)
            lock.enter_context(closing(RunFolder(out)))
        except OSError as error:
            raise UserError(f"cannot create the folder {out}: {error.strerror}") from None
        except TrainingError as error:
            raise UserError(str(error)) from None
        except UserError:
            raise UserError(f"{out} is in use by a sweep that is still going") from None
        yield


def survey(out: Path, runs: list[Run]) -> list[Result]:
    """Each run as new, unfinished or finished. Refuses folders that hold something else."""
    results, conflicts = [], []
    for run in runs:
        try:
            results.append(standing(out / run.name, run))
        except UserError as error:
            conflicts.append(f"  {run.name}: {error}")
    if conflicts:
        more = [f"  and {len(conflicts) - 5:,} more"] if len(conflicts) > 5 else []
        advice = "Restore the settings, choose another --out, or move those folders away"
        lines = [f"{out} holds other runs than this sweep's:", *conflicts[:5], *more, advice]
        raise UserError("\n".join(lines))
    return results


def standing(folder: Path, run: Run) -> Result:
    try:
        if not (folder / REQUESTED).exists():
            if folder.exists() and {p.name for p in folder.iterdir()} - {f"{REQUESTED}.partial"}:
                raise UserError(f"it has no {REQUESTED}, so no sweep made it")
            return Result(run.name, folder, "new")
        states = saved_states(folder)
        if not (states or (folder / LATEST).exists() or (folder / SUMMARY).exists()):
            return Result(run.name, folder, "new")  # it failed to start, and has nothing to lose
        saved = Config(**read_yaml(folder / CONFIG))
        before = essentials(saved) | json.loads((folder / REQUESTED).read_bytes())
    except (OSError, json.JSONDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"it cannot be read ({error})") from None
    summary = read_summary(folder)

    for key, value in essentials(run.config).items():
        if key not in {*_INCIDENTAL, "steps"} and value != before[key]:
            if key == "map":
                raise UserError("its scenario was another")
            raise UserError(f"{key} was {before[key]}, and is now {value}")
    steps = run.config.steps
    if steps < saved.steps:
        played = summary["env_steps"] if summary else _saved_steps(states)
        if played >= steps:
            raise UserError(f"steps was {saved.steps:,}, and it has played past {steps:,}")
    if summary and (
        summary["status"] == "reached_win_rate"
        or (summary["status"] == "finished" and summary["env_steps"] >= steps)
    ):
        return Result(run.name, folder, "finished", summary | {"run_folder": str(folder)})
    return Result(run.name, folder, "unfinished")


def _saved_steps(states: list[Path]) -> int:
    return checkpoint.load(states[-1] / WEIGHTS).env_steps if states else 0


def prepare(folder: Path, run: Run) -> None:
    """Make a new run's folder, in which `resume` finds settings and no state, and so starts."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    requested = json.dumps(run.config.model_dump(include=_OPEN))
    replace_file(folder / REQUESTED, f"{requested}\n".encode())
    with closing(RunFolder(folder)) as opened, writing(folder):
        (folder / CHECKPOINTS).mkdir(exist_ok=True)
        (folder / LABEL).unlink(missing_ok=True)
        if run.label is not None:
            replace_file(folder / LABEL, f"{run.label}\n".encode())
        opened.begin(run.config)


def changes(config: Config) -> dict[str, Any]:
    """The settings in which a run that goes on follows the sweep rather than its config.yaml."""
    return config.model_dump(mode="json", include={*_INCIDENTAL, "steps"})
