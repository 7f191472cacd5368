"""Writing files so that a crash or a full disk leaves the old contents or the new."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from twgq_fast.errors import TrainingError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report a failure of the system in the block as one to write `path`."""
    try:
        yield
    except OSError as error:
        raise TrainingError(
            f"cannot write {path}: {error.strerror}. What was saved before is whole"
        ) from error


def write_through(path: Path, data: bytes) -> None:
    """Write a file, and wait until it is on the disk."""
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def sync_folder(path: Path) -> None:
    """Wait until the names in a folder are on the disk, where its file system can say."""
    descriptor = os.open(path, os.O_RDONLY)
    with suppress(OSError):
        os.fsync(descriptor)
    os.close(descriptor)


def replace_file(path: Path, data: bytes) -> None:
    partial = path.with_name(f"{path.name}.partial")
    with writing(path):
        try:
            write_through(partial, data)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
