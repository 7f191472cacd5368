"""Making, locking and writing a run's folder."""

import fcntl
import json
import os
import re
from collections.abc import Mapping
from datetime import datetime
from itertools import count
from pathlib import Path

from twgq_fast.config import Config
from twgq_fast.envs.scenario import short_name
from twgq_fast.errors import UserError
from twgq_fast.files import replace_file, writing
from twgq_fast.training import checkpoint
from twgq_fast.training.checkpoint import Checkpoint
from twgq_fast.training.run_files import BEST, CHECKPOINTS, CONFIG, LATEST, LOCK, SUMMARY
from twgq_fast.training.saved_state import StateStore
from twgq_fast.yaml_file import dump_yaml


def find_checkpoint(path: Path) -> Path:
    """`path` itself, or its latest checkpoint if it is a run folder."""
    if not path.exists():
        raise UserError(f"{path} does not exist")
    if path.is_dir() and not (path / LATEST).exists():
        raise UserError(f"{path} is not a run folder: it has no {LATEST}")
    return path / LATEST if path.is_dir() else path


def _claim(path: Path) -> bool:
    """Take `path` if it is new or an empty folder. Of two runs that race for it, one gets it."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        if any(path.iterdir()):
            return False
        (path / CHECKPOINTS).mkdir()
    except FileExistsError:
        return False
    except OSError as error:
        raise UserError(f"cannot create the run folder {path}: {error.strerror}") from None
    return True


def create(out: Path | None, config: Config) -> Path:
    """Make the run folder `out`, or a new one under runs/."""
    if out is not None:
        if not _claim(out):
            hint = ", or go on with `twgq resume`" if (out / CONFIG).exists() else ""
            raise UserError(
                f"{out} already exists and is never overwritten; choose another --out{hint}"
            )
        return out
    if Path("runs").is_file():
        raise UserError(
            "cannot create a run folder in runs, which is a file; choose one with --out"
        )
    label = short_name(config.map)
    map_name = re.sub(r"[^\w.]+", "_", label).lstrip(".")[:48]  # a name has at most 255 bytes
    name = f"{map_name}-{config.algo}-seed{config.seed}-{datetime.now():%Y%m%d-%H%M%S}"
    paths = (Path("runs", name if n == 1 else f"{name}-{n}") for n in count(1))
    return next(filter(_claim, paths))


class RunFolder:
    """The run folder at `path`, which no other run can write until this is closed."""

    def __init__(self, path: Path) -> None:
        self.path, self.states = path, StateStore(path / CHECKPOINTS)
        self._best: tuple[float, float] | None = None
        with writing(path):
            self._lock = os.open(path / LOCK, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise UserError(f"{path} is in use by a run that is still going") from None
        except OSError:  # some network file systems have no locks
            pass

    def begin(self, config: Config) -> None:
        """Record the settings that the run goes on under. It is unfinished from here."""
        if (self.path / BEST).exists():
            self._best = checkpoint.load(self.path / BEST).score
        with writing(self.path):
            (self.path / SUMMARY).unlink(missing_ok=True)
        settings = dump_yaml(config.model_dump(mode="json"))
        replace_file(self.path / CONFIG, settings.encode())

    def save_weights(self, weights: Checkpoint) -> None:
        data = weights.to_bytes()
        replace_file(self.path / LATEST, data)
        if weights.score is not None and (self._best is None or weights.score >= self._best):
            self._best = weights.score
            replace_file(self.path / BEST, data)

    def write_summary(self, summary: Mapping[str, object]) -> None:
        replace_file(self.path / SUMMARY, f"{json.dumps(summary, indent=2)}\n".encode())

    def close(self) -> None:
        self.states.close()
        os.close(self._lock)
