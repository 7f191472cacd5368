"""The names of the three files, which are taken before the battle and never overwrite another."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from twgq_fast.errors import UserError, find_name

FORMATS = ("png", "pdf", "svg")


class Files(NamedTuple):
    page: Path
    figure: Path
    arrays: Path


def figure_format(out: Path | None, asked: str | None) -> str:
    """The format that is `asked` for, or that `out` ends in."""
    named = "" if out is None else out.suffix[1:].lower()
    chosen = None if asked is None else find_name("format", asked, FORMATS)
    if named in FORMATS and chosen not in (None, named):
        raise UserError(f"format is {chosen}, but {out} ends in .{named}; drop one")
    return chosen or (named if named in FORMATS else FORMATS[0])


@contextmanager
def reserved(out: Path | None, home: Path, label: str, kind: str) -> Iterator[Files]:
    """Empty files with a figure of `kind`, which are removed again unless they are written.

    `out` is a folder, or one of the files. Without it they go in `home`, numbered if need be.
    """
    if out is None:
        folder, stem = home, re.sub(r"[^\w.-]+", "_", label).lstrip(".")
    elif out.suffix[1:].lower() in ("html", "npz", *FORMATS) and not out.is_dir():
        folder, stem = out.parent, out.stem
    else:
        folder, stem = out, "battle"
    ours: list[Path] = []
    new_folders: list[Path] = []
    try:
        try:
            new_folders = [path for path in (folder, *folder.parents) if not path.exists()]
            folder.mkdir(parents=True, exist_ok=True)
            for number in count(1):
                name = stem if number == 1 else f"{stem}-{number}"
                files = Files(*(folder / f"{name}.{end}" for end in ("html", kind, "npz")))
                if (taken := _take(files, ours)) is None:
                    break
                if out is not None:
                    raise UserError(
                        f"{taken} already exists and is never overwritten; choose another --out"
                    )
        except OSError as error:
            raise UserError(
                f"cannot write in {folder}: {error.strerror}; choose another --out"
            ) from None
        yield files
    finally:
        _remove_empty(ours)
        for path in new_folders:
            with suppress(OSError):  # it holds something
                path.rmdir()


def _take(files: Files, ours: list[Path]) -> Path | None:
    """Create all of `files` and add them to `ours`, or return the first that exists."""
    for file in files:
        try:
            file.touch(exist_ok=False)
        except FileExistsError:
            _remove_empty(ours)
            return file
        ours.append(file)
    return None


def _remove_empty(files: list[Path]) -> None:
    while files:
        with suppress(OSError):
            if not (file := files.pop()).stat().st_size:
                file.unlink()
