"""What a run's process is told to do, and what it tells in return."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

LOG = "log.txt"


@dataclass(frozen=True, kw_only=True, slots=True)
class Job:
    """Resume the run in `folder` with `changes` to its settings."""

    folder: Path
    changes: dict[str, Any]
    cores: int
    plugins: tuple[Path, ...] = ()
    gpu: str | None = None  # the one to see, as CUDA_VISIBLE_DEVICES names it
    weights: Path | None = None  # a copy of those that `init_from` names on another machine


@dataclass(frozen=True, slots=True)
class Progress:
    env_steps: int
    score: str = ""  # of the latest test


@dataclass(frozen=True, slots=True)
class Note:
    text: str


@dataclass(frozen=True, slots=True)
class Ended:
    """The last event of a run. Without an error, it has finished or been stopped."""

    error: str | None = None
    is_lost: bool = False  # its process or machine went away, so another attempt may succeed


Event = Progress | Note | Ended
