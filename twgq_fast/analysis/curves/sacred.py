"""Reading the Sacred folders of PyMARL, PyMARL2 and EPyMARL.

Sacred writes with jsonpickle, whose reader can run code, so the files are read as plain JSON.
"""

import json
from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from pathlib import Path
from typing import Any

from twgq_fast.analysis.curves.run import (
    PYMARL,
    SECONDS,
    STEPS,
    Run,
    one_line,
    read_label,
    read_text,
    to_columns,
)
from twgq_fast.analysis.curves.run_folders import name_map
from twgq_fast.analysis.curves.settings import flatten
from twgq_fast.errors import UserError

CONFIG, INFO, METRICS, RUN = "config.json", "info.json", "metrics.json", "run.json"
_ENVS = {"sc2": "smac", "sc2v2": "smacv2", "sc2wrapped": "smacv2"}
# Their names for our metrics. EPyMARL logs a total where each agent has a reward of its own.
_NAMES = {
    "test_win_rate": ("test_battle_won_mean",),
    "test_return": ("test_return_mean", "test_total_return_mean"),
    "test_length": ("test_ep_length_mean",),
    "train_win_rate": ("battle_won_mean",),
    "train_return": ("return_mean", "total_return_mean"),
    "train_length": ("ep_length_mean",),
    "td_error": ("td_error_abs",),
}


def is_sacred_folder(names: Collection[str]) -> bool:
    return CONFIG in names and any(name in names for name in (INFO, METRICS, RUN))


def read(folder: Path, metrics: Collection[str]) -> Run:
    config, record = _read_json(folder / CONFIG), _read_spare(folder / RUN)
    options = config.get("env_args")
    if not isinstance(options, dict) or not {"name", "env"} <= config.keys():
        raise UserError(f"{folder / CONFIG} is not PyMARL's: it lacks name, env or env_args")
    env, algo, seed = (one_line(config.pop(key, "")) for key in ("env", "name", "seed"))
    map_name, scenario = name_map(_pop_map(options) or env)
    try:
        rows = _rows(folder, metrics, record.get("start_time"))
    except (LookupError, TypeError, AttributeError) as error:
        raise UserError(f"{folder}: its metrics are not as Sacred writes them") from error
    return Run(
        source=str(folder),
        trainer=PYMARL,
        env=_ENVS.get(env, env),
        map=map_name,
        algo=algo,
        label=read_label(folder),
        seed=seed,
        is_finished=record.get("status") == "COMPLETED",
        settings=flatten(config) | scenario,
        columns=to_columns(rows, metrics, folder),
    )


def _read_json(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is damaged, or Sacred is rewriting it: {error}") from None
    if not isinstance(value, dict):
        raise UserError(f"{path} is not as Sacred writes it")
    return value


def _read_spare(path: Path) -> dict[str, Any]:
    """A file that the curves can do without. Sacred rewrites its files in place as it runs."""
    try:
        return _read_json(path)
    except UserError:
        return {}


def _pop_map(options: dict[str, Any]) -> object:
    name = options.pop("map_name", None) or options.pop("key", None)
    teams = options.get("capability_config")
    # One SMACv2 map serves every team size, which the usual names tell apart.
    if str(name).startswith("10gen_") and isinstance(teams, dict) and "n_units" in teams:
        allies = teams["n_units"]
        return f"{name.removeprefix('10gen_')}_{allies}_vs_{teams.get('n_enemies', allies)}"
    return name


def _rows(folder: Path, metrics: Collection[str], start: str | None) -> list[dict[str, Any]]:
    """From metrics.json, which has times but which only EPyMARL fills, or else from info.json."""
    has_info = (folder / INFO).exists()
    is_needed = not has_info and (folder / METRICS).exists()
    timed = (_read_json if is_needed else _read_spare)(folder / METRICS)
    info: dict[str, Any] | None = None
    rows: dict[float, dict[str, Any]] = defaultdict(dict)
    for metric in metrics:
        names = (*_NAMES.get(metric, ()), metric)
        if name := next((name for name in names if name in timed), None):
            steps, values = timed[name]["steps"], timed[name]["values"]
            for step, stamp in zip(steps, timed[name]["timestamps"], strict=False):
                rows[_plain(step)].setdefault(SECONDS, _seconds(start, stamp))
        else:
            if info is None:
                info = _read_json(folder / INFO) if has_info else {}
            if not (name := next((name for name in names if name in info), None)):
                continue
            steps, values = info[f"{name}_T"], info[name]
        # A save may fall between the appending of a step and of its value.
        for step, value in zip(steps, values, strict=False):
            rows[_plain(step)][metric] = _plain(value)
    return [row | {STEPS: step} for step, row in rows.items()]


def _plain(number: Any) -> Any:
    """jsonpickle writes a NumPy scalar as {"py/object": "numpy.float64", "value": 0.5, ...}."""
    return number.get("value", number) if isinstance(number, dict) else number


def _seconds(start: Any, stamp: Any) -> float | None:
    try:
        return (datetime.fromisoformat(stamp) - datetime.fromisoformat(start)).total_seconds()
    except (TypeError, ValueError):
        return None
