"""Runs' settings as comparable text, and which of them make runs different experiments."""

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import PurePath
from typing import Any

from twgq_fast.analysis.curves.run import OURS, Run, one_line
from twgq_fast.config import FAULT_SETTINGS, RECEPTIVE_FIELDS, Config
from twgq_fast.errors import find_name

# A machine chooses these, so runs are pooled across them, but with a note.
BY_MACHINE = ("num_envs", "precision")
ABOUT_SPEED = ("device", "threads", "kernels", "cuda_graphs", "cuda_simulator", "use_cuda")
# Any setting that is not listed, such as a later release's, keeps runs apart.
_POOLED = {
    *BY_MACHINE,
    *ABOUT_SPEED,
    *FAULT_SETTINGS,
    *("steps", "stop_at_win_rate", "test_interval", "test_episodes"),
    *("checkpoint_seconds", "checkpoint_replay", "wandb_project"),
    # PyMARL's and its forks'
    *("t_max", "test_nepisode", "log_interval", "runner_log_interval", "learner_log_interval"),
    *("buffer_cpu_only", "save_model", "save_model_interval", "save_replay", "render"),
    *("local_results_path", "repeat_id", "hypergroup", "unique_token", "use_tensorboard"),
    *("use_wandb", "wandb_team", "wandb_mode", "wandb_save_model"),
    *("env_args.seed", "env_args.replay_dir", "env_args.replay_prefix", "env_args.debug"),
}
_NAMED_ELSEWHERE = ("map", "algo", "env", "seed", "stored_scenario", "receptive_field")


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:6]


def as_text(value: object) -> str:
    if isinstance(value, str):
        # A path is too long for a label, and should not end up in a shared file.
        is_path = value.startswith("/")
        return one_line(f"{PurePath(value).name}#{digest(value)}" if is_path else value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return json.dumps(value, separators=(",", ":"), default=str)


def flatten(settings: Mapping[Any, Any], prefix: str = "") -> dict[str, str]:
    """Each value that is set, as text, under a key such as `env_args.step_mul`."""
    flat: dict[str, str] = {}
    for key, value in settings.items():
        if isinstance(value, dict):
            flat |= flatten(value, f"{prefix}{key}.")
        elif value is not None:
            flat[one_line(f"{prefix}{key}")] = as_text(value)
    return flat


def own_settings(config: Mapping[Any, Any]) -> dict[str, str]:
    """Those of one of our config.yaml files, with one spelling for each network."""
    settings = flatten({k: v for k, v in config.items() if k not in _NAMED_ELSEWHERE})
    if settings.get("mixer") == config.get("algo") or settings.get("mixer") == "qmix":
        settings.pop("mixer", None)
    return settings


@cache
def preset_settings(env: str, preset: str) -> dict[str, str]:
    return own_settings(Config(map="", env=env, preset=preset).model_dump(mode="json"))


def defaults(run: Run) -> dict[str, str]:
    """What its preset gives. PyMARL's defaults are not known."""
    if run.trainer != OURS:
        return {}
    return preset_settings(run.env, run.settings.get("preset", "fast"))


def complete(run: Run) -> dict[str, str]:
    """Its settings, with the defaults of those that are newer than the run."""
    return defaults(run) | run.settings


def describe(key: str, value: str | None) -> str:
    for field, dilations in RECEPTIVE_FIELDS.items():
        if (key, value) == ("dilations", as_text(dilations)):
            return f"receptive_field={field}"
    return f"{key}={'none' if value is None else value}"


def differing(settings: Collection[Mapping[str, str]]) -> list[str]:
    keys = dict.fromkeys(key for each in settings for key in each)
    return [key for key in keys if len({each.get(key) for each in settings}) > 1]


@dataclass(frozen=True)
class Pooling:
    """Which settings runs may differ in and still count as seeds of one experiment."""

    pooled: frozenset[str]
    split: frozenset[str]

    @classmethod
    def of(cls, runs: Iterable[Run], pool: Iterable[str], split: Iterable[str]) -> "Pooling":
        known = {key for run in runs for key in run.settings} | set(Config.model_fields)
        choices = sorted(known.difference(_NAMED_ELSEWHERE) | {"receptive_field"})

        def find(names: Iterable[str]) -> frozenset[str]:
            keys = (find_name("setting", name, choices) for name in names)
            return frozenset("dilations" if key == "receptive_field" else key for key in keys)

        return cls(find(pool) | _POOLED, find(split))

    def compared(self, run: Run) -> dict[str, str]:
        return {
            key: value
            for key, value in complete(run).items()
            if key in self.split or key not in self.pooled
        }
