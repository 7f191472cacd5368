"""Reading the folders that `twgq train` writes, at any moment of a run."""

import json
import re
from collections.abc import Collection
from pathlib import Path, PurePath
from typing import Any

from twgq_fast.analysis.curves import settings
from twgq_fast.analysis.curves.run import (
    OURS,
    Run,
    one_line,
    read_label,
    read_text,
    to_columns,
)
from twgq_fast.envs.scenario import SUFFIXES
from twgq_fast.errors import UserError
from twgq_fast.training.run_files import CHECKPOINTS, CONFIG, METRICS, read_summary
from twgq_fast.yaml_file import read_yaml


def is_run_folder(names: Collection[str]) -> bool:
    return CONFIG in names and (METRICS in names or CHECKPOINTS in names)


def name_map(name: object) -> tuple[str, dict[str, str]]:
    """A map's name, and for a file a setting that tells it from others of that name."""
    path = PurePath(str(name))
    if path.suffix.lower() in SUFFIXES:
        return one_line(path.stem), {"scenario": settings.digest(str(name))}
    return one_line(name), {}


def read(folder: Path, metrics: Collection[str]) -> Run:
    # Not through Config, which would refuse a module whose plugin is not loaded.
    config = read_yaml(folder / CONFIG)
    if config.get("map") is None:
        raise UserError(f"{folder / CONFIG} names no map")
    map_name, scenario = name_map(config["map"])
    if isinstance(stored := config.get("stored_scenario"), dict):
        scenario = {"scenario": settings.digest(stored.get("content"))}
    env = one_line(config.get("env", "sim")).lower()
    if env == "pettingzoo":  # which reports no wins, and logs a rate of 0
        metrics = [name for name in metrics if not name.endswith("_win_rate")]
    return Run(
        source=str(folder),
        trainer=OURS,
        env=env,
        map=map_name,
        algo=one_line(config.get("algo", "twgq")).lower(),
        label=read_label(folder),
        seed=one_line(config.get("seed", 0)),
        is_finished=_is_finished(folder),
        settings=settings.own_settings(config) | scenario,
        columns=to_columns(_rows(folder / METRICS), metrics, folder / METRICS),
    )


def _rows(path: Path) -> list[dict[str, Any]]:
    lines = re.split("\r\n?|\n", read_text(path)) if path.exists() else []
    rows = []
    for number, line in enumerate(lines, 1):
        try:
            row = json.loads(line)
        except (ValueError, RecursionError):
            row = None
        if isinstance(row, dict):
            rows.append(row)
        elif line.strip() and number < len(lines):  # the last may be half written
            raise UserError(f"{path}, line {number}: not a row of metrics")
    return rows


def _is_finished(folder: Path) -> bool:
    try:
        summary = read_summary(folder)
    except UserError:
        return False
    return summary is not None and summary["status"] != "interrupted"
