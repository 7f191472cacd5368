"""Merging the command line's sources of settings into one Config."""

from collections.abc import Mapping, Sequence
from itertools import permutations
from os.path import exists  # Path's raises an error for a name that is too long
from pathlib import Path
from typing import Any

from twgq_fast.config import Config
from twgq_fast.envs.scenario import is_scenario_file
from twgq_fast.errors import UserError
from twgq_fast.yaml_file import parse_yaml, read_yaml


def typed_settings(options: Mapping[str, object], assignments: Sequence[str]) -> dict[str, Any]:
    """The `options` that are not None, and the `key=value` assignments."""
    typed = {key: value for key, value in options.items() if value is not None}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not (key and equals and text):
            raise UserError(f"--set {assignment}: expected key=value, such as gamma=0.95")
        if options.get(key) is not None:
            raise UserError(f"{key} is given both as an option and with --set; drop one")
        typed[key] = parse_yaml(text, f"--set {key}")
    return typed


def merge(settings: Mapping[Any, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`settings` with `changes`, in which a key such as `env_args.step_mul` reaches inside one."""
    merged = {str(key): value for key, value in settings.items()}
    for key, other in permutations(("receptive_field", "dilations")):
        if key in changes:  # two ways to say one thing
            merged.pop(other, None)
    for key, value in changes.items():
        outer, _, inner = key.partition(".")
        if inner:
            before = merged.get(outer)
            value = merge(before if isinstance(before, dict) else {}, {inner: value})
        merged[outer] = value
    return merged


def gather_config(
    file: Path | None, options: Mapping[str, object], assignments: Sequence[str]
) -> Config:
    """What was typed wins over the `file`."""
    typed = typed_settings(options, assignments)
    saved = {} if file is None else read_yaml(file)
    if len({str(source["preset"]).lower() for source in (saved, typed) if "preset" in source}) > 1:
        # The file's values would silently override the new preset's.
        raise UserError(
            f"preset is {typed['preset']}, but {file} was written for {saved['preset']}; drop one"
        )
    if "map" not in saved | typed:
        raise UserError("no map was given; add one, such as --map 3m")
    if "map" in typed:
        saved.pop("stored_scenario", None)  # a file that is named again is read again
    config = Config(**merge(saved, typed))
    if file is None or "map" in typed or config.env != "sim":
        return config
    return config.model_copy(update={"map": map_beside(file, config.map)})


def beside(file: Path, name: str) -> str:
    """What `file` names lies beside that file, or failing that in the working folder."""
    path = file.parent / name
    is_elsewhere = name.startswith("~") or (exists(name) and not exists(path))  # noqa: PTH110
    return name if is_elsewhere else str(path)


def map_beside(file: Path, map_name: str) -> str:
    return beside(file, map_name) if is_scenario_file(map_name) else map_name
