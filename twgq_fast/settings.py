"""Merging the command line's sources of settings into one Config."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from twgq_fast.config import Config
from twgq_fast.errors import UserError
from twgq_fast.yaml_file import parse_yaml, read_yaml


def gather_config(
    file: Path | None, options: Mapping[str, object], assignments: Sequence[str]
) -> Config:
    """The `options` that are not None and the `key=value` assignments win over the `file`."""
    typed = {key: value for key, value in options.items() if value is not None}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not (key and equals and text):
            raise UserError(f"--set {assignment}: expected key=value, such as gamma=0.95")
        if options.get(key) is not None:
            raise UserError(f"{key} is given both as an option and with --set; drop one")
        typed[key] = parse_yaml(text, f"--set {key}")
    saved = {} if file is None else read_yaml(file)
    if len({str(source["preset"]).lower() for source in (saved, typed) if "preset" in source}) > 1:
        # The file's values would silently override the new preset's.
        raise UserError(
            f"preset is {typed['preset']}, but {file} was written for {saved['preset']}; drop one"
        )
    if "map" not in saved | typed:
        raise UserError("no map was given; add one, such as --map 3m")
    return Config(**{str(key): value for key, value in (saved | typed).items()})
