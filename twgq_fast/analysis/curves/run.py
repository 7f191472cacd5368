"""A run as the plots see it, whichever kind of file it came from."""

import math
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twgq_fast.errors import UserError
from twgq_fast.training.run_files import LABEL

Array = NDArray[np.float64]
STEPS, SECONDS, WINS, RETURN = "env_steps", "wall_seconds", "test_win_rate", "test_return"
OURS, PYMARL = "twgq-fast", "PyMARL"
_ENV_TITLES = {"sim": "simulator", "smac": "StarCraft II", "smacv2": "StarCraft II, SMACv2"}


@dataclass(frozen=True, kw_only=True, eq=False)
class Run:
    source: str  # where it was read, for messages
    trainer: str
    env: str
    map: str
    algo: str
    label: str  # the user's name for its method, or empty
    seed: str
    is_finished: bool
    settings: dict[str, str]
    columns: dict[str, Array]  # in order of steps, with NaN where a row lacks a figure

    def curve(self, axis: str, metric: str) -> tuple[Array, Array]:
        """The points at which both are known."""
        if axis not in self.columns or metric not in self.columns:
            return np.empty(0), np.empty(0)
        x, y = self.columns[axis], self.columns[metric]
        known = np.isfinite(x) & np.isfinite(y)
        return x[known], y[known]


def env_title(env: str) -> str:
    return _ENV_TITLES.get(env, env)


def one_line(name: object) -> str:
    """A name without line breaks and control characters, which no output can hold."""
    text = unicodedata.normalize("NFC", str(name))  # so that names that look equal are
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as that") from None


def read_label(folder: Path) -> str:
    return one_line(read_text(folder / LABEL)) if (folder / LABEL).exists() else ""


def to_columns(
    rows: Sequence[Mapping[str, Any]], metrics: Iterable[str], source: object
) -> dict[str, Array]:
    """The steps, the clock and those of `metrics` that `rows` have."""
    columns = {}
    for name in dict.fromkeys((STEPS, SECONDS, *metrics)):
        values = [math.nan if row.get(name) is None else row[name] for row in rows]
        if wrong := [value for value in values if type(value) not in (int, float)]:
            raise UserError(f"{source}: {name} is {wrong[0]!r:.40}, which is not a number")
        columns[name] = np.array(values, dtype=np.float64)
    if not np.isfinite(columns[STEPS]).all():
        raise UserError(f"{source}: a row has no {STEPS}")
    order = np.argsort(columns[STEPS], kind="stable")
    return {
        name: values[order]
        for name, values in columns.items()
        if name == STEPS or np.isfinite(values).any()
    }
