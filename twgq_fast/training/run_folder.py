"""The files of a run."""

import json
import os
import time
from collections.abc import Mapping
from datetime import datetime
from itertools import count
from pathlib import Path

import yaml
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from twgq_fast.config import Config
from twgq_fast.errors import UserError
from twgq_fast.training.checkpoint import Checkpoint

LATEST = Path("checkpoints", "latest.safetensors")
BEST = Path("checkpoints", "best.safetensors")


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
        (path / LATEST.parent).mkdir()
    except FileExistsError:
        return False
    except OSError as error:
        raise UserError(f"cannot create the run folder {path}: {error.strerror}") from None
    return True


def _create(out: Path | None, config: Config) -> Path:
    if out is not None:
        if not _claim(out):
            raise UserError(f"{out} already exists and is never overwritten; choose another --out")
        return out
    if Path("runs").is_file():
        raise UserError(
            "cannot create a run folder in runs, which is a file; choose one with --out"
        )
    name = f"{config.map}-{config.algo}-seed{config.seed}-{datetime.now():%Y%m%d-%H%M%S}"
    paths = (Path("runs", name if n == 1 else f"{name}-{n}") for n in count(1))
    return next(filter(_claim, paths))


class RunFolder:
    """Creates the folder `out`, or a new one under runs/, and writes a run into it."""

    def __init__(self, out: Path | None, config: Config) -> None:
        self.path = _create(out, config)
        settings = yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False)
        self._write(Path("config.yaml"), settings.encode())
        self._metrics = (self.path / "metrics.jsonl").open("x", encoding="utf-8", buffering=1)
        self._events = EventFileWriter(str(self.path.resolve()), flush_secs=10)
        self._best = (-1.0, 0.0)

    def record(self, row: Mapping[str, float], checkpoint: Checkpoint) -> None:
        """Log the metrics of a test, and save the weights that played it."""
        self._metrics.write(json.dumps(row) + "\n")
        scalars = [Summary.Value(tag=name, simple_value=value) for name, value in row.items()]
        summary = Summary(value=scalars)
        self._events.add_event(
            Event(wall_time=time.time(), step=checkpoint.env_steps, summary=summary)
        )
        data = checkpoint.to_bytes()
        self._write(LATEST, data)
        if (score := (row["test_win_rate"], row["test_return"])) >= self._best:
            self._best = score
            self._write(BEST, data)

    def write_summary(self, summary: Mapping[str, object]) -> None:
        self._write(Path("summary.json"), f"{json.dumps(summary, indent=2)}\n".encode())

    def close(self) -> None:
        self._metrics.close()
        self._events.close()

    def _write(self, name: Path, data: bytes) -> None:
        """Replace a file in one step, so that a crash leaves the old one or the new one."""
        partial = self.path / name.with_suffix(".partial")
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(self.path / name)
