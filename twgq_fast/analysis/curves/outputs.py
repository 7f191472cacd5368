"""The files that `plot` writes."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from twgq_fast.errors import UserError
from twgq_fast.files import replace_file

_KINDS = {"--out": ("png", "pdf", "svg"), "--table": ("md", "csv"), "--curves": ("csv",)}


def kind_of(path: Path) -> str:
    return path.suffix.lower().removeprefix(".")


def check(outputs: Mapping[str, Sequence[Path]], inputs: Sequence[Path]) -> None:
    """Refuse a wrong name before any run is read. No file of a run has one of these endings."""
    taken = {os.path.realpath(path): "is also read as a PATH" for path in inputs}
    for option, paths in outputs.items():
        for path in paths:
            if kind_of(path) not in _KINDS[option]:
                endings = " or ".join(f".{kind}" for kind in _KINDS[option])
                raise UserError(f"{option} {path}: the name must end in {endings}")
            if (real := os.path.realpath(path)) in taken:
                raise UserError(f"{option} {path} {taken[real]}; choose another name")
            taken[real] = f"is also given to {option}"
            if os.path.isdir(path):  # noqa: PTH112 (Path's raises on a name that is too long)
                raise UserError(f"{option} {path} is a folder; name a file")
            folder = next(filter(os.path.exists, path.absolute().parents))
            if not folder.is_dir() or not os.access(folder, os.W_OK):
                raise UserError(f"{option} {path}: {folder} is not a folder that can be written")


def write(files: Mapping[Path, bytes]) -> None:
    for path, data in files.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"cannot create {path.parent}: {error.strerror}") from None
        replace_file(path, data)
