"""The runs that a sweep file stands for."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from pathlib import Path
from typing import Any

from twgq_fast.config import Config
from twgq_fast.envs.data_file import expand_home
from twgq_fast.envs.scenario import SUFFIXES, map_names
from twgq_fast.errors import UserError
from twgq_fast.settings import beside, map_beside, merge
from twgq_fast.sweeps import names
from twgq_fast.sweeps.sweep_file import MAX_RUNS, Settings, check_key, read_sweep
from twgq_fast.training.run_scenario import settle_map


@dataclass(frozen=True, slots=True)
class Run:
    name: str  # its folder, within the sweep's
    config: Config
    label: str | None  # the name that the user gave its method


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Say what a mistake in the block concerns."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{subject}: {error}") from None


def plan(file: Path, overrides: Mapping[str, Any]) -> list[Run]:
    """The file's runs, a seed at a time, so that an unfinished sweep already compares methods."""
    sweep = read_sweep(file)
    for key in overrides:
        with about(f"--set {key}"):
            check_key(key)
            if key in sweep.grid:
                raise UserError(f"the grid of {file} varies this; drop one")
    axes = (sweep.maps, sweep.methods, sweep.seeds, *sweep.grid.values())
    if (count := math.prod(map(len, axes))) > MAX_RUNS:
        raise UserError(f"{file} stands for {count:,} runs, and a sweep has at most {MAX_RUNS:,}")
    if repeated := [seed for seed, times in Counter(sweep.seeds).items() if times > 1]:
        raise UserError(f"{file}: seeds: {repeated[0]} is listed twice")

    groups: dict[str, Run] = {}  # by their settings
    folders = set()
    for (map_name, of_map), (method, of_method), values in product(
        sweep.maps, sweep.methods, product(*sweep.grid.values())
    ):
        point = dict(zip(sweep.grid, values, strict=True))
        varied = "".join(f", {key}={value}" for key, value in point.items())
        with about(f"{file}: map {map_name}, method {method}{varied}"):
            if shared := [key for key in point if key in of_map | of_method]:
                raise UserError(f"{shared[0]} is in the grid too; drop one")
            layers = (sweep.settings, of_map, of_method, point)
            config = _config(file, map_name, reduce(merge, layers, {}), overrides)
            name = _folder(map_name, method, point, config)
            identity = json.dumps(essentials(config), sort_keys=True)
            if identity in groups:
                raise UserError(f"its runs would be duplicates of {groups[identity].name}")
            if name.lower() in folders:  # some file systems ignore letter case
                raise UserError(f"{name} would hold two different runs; give each its own name")
        folders.add(name.lower())
        groups[identity] = Run(name, config, None if method == config.algo else method)
    return [
        replace(
            group,
            name=f"{group.name}/seed-{seed}",
            config=group.config.model_copy(update={"seed": seed}),
        )
        for seed in sweep.seeds
        for group in groups.values()
    ]


def essentials(config: Config) -> dict[str, Any]:
    """The settings, without the differences between two ways to write the same run."""
    settings = config.model_dump(mode="json", exclude={"receptive_field"})  # `dilations` has it
    stored = settings.pop("stored_scenario")
    return settings | {"map": stored["content"] if stored else config.map.lower()}


def _config(file: Path, map_name: str, settings: Settings, overrides: Mapping[str, Any]) -> Config:
    if isinstance(source := settings.get("init_from"), str):
        settings = settings | {"init_from": beside(file, source)}
    config = Config(**merge(settings, overrides), map=map_beside(file, map_name))
    if config.env == "factory":
        raise UserError("env is factory, whose function a file cannot name; use pettingzoo")
    if config.init_from is not None:
        source = str(expand_home(config.init_from).resolve())
        config = config.model_copy(update={"init_from": source})
    if config.env != "sim" and config.map.lower().endswith(SUFFIXES):
        path = str(expand_home(config.map).resolve())
        config = config.model_copy(update={"map": path})
    return settle_map(config)


def _folder(map_name: str, method: str, point: Settings, config: Config) -> str:
    if config.stored_scenario or config.map.lower().endswith(SUFFIXES):
        parts = [names.file_name(map_name)]
    elif config.env == "pettingzoo":
        parts = [names.safe_name(map_name)]
    else:
        spellings = {known.lower(): known for known in map_names()}
        parts = [names.safe_name(spellings.get(map_name.lower(), map_name.lower()))]
    parts.append(names.safe_name(method))
    if point:
        # As Config has read them, so that 5e-4 and 0.0005 name one folder; a path as it was typed.
        settings = config.model_dump(mode="json")
        read = {key: reduce(dict.__getitem__, key.split("."), settings) for key in point}
        parts.append(names.point_name(read | {k: point[k] for k in point if k == "init_from"}))
    return "/".join(parts)
