"""Keeping a copy of a run folder on another machine, while the run writes to it.

At every moment the copy is a folder that `resume` can go on from: a state appears in one step, and
after the rows of metrics that it counts on.
"""

import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

from twgq_fast import files
from twgq_fast.training.run_files import CHECKPOINTS, LOCK, SUMMARY, saved_states

_INCOMING = f"{CHECKPOINTS}/incoming.partial"
BATCH_BYTES = 2**24


@dataclass(frozen=True, slots=True)
class Change:
    """`link` makes `name` a second name of `source`; `commit` makes it the state just received."""

    kind: Literal["write", "append", "remove", "begin", "link", "commit"]
    name: str
    data: bytes = b""
    source: str = ""


def _identity(stat: os.stat_result) -> tuple[int, int, int]:
    return stat.st_ino, stat.st_size, stat.st_mtime_ns


class Sender:
    """Tells what has changed in `folder` since it was last asked."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[str, tuple[tuple[int, int, int], int, int]] = {}  # with length and CRC
        self._state = ""  # the latest that was sent
        self._state_files: dict[tuple[int, int, int], str] = {}  # its files' names

    def batches(self, *, states: int = 1, is_running: bool = False) -> Iterator[list[Change]]:
        """The changes, a few megabytes at a time, with up to `states` of the latest states."""
        batch, size = [], 0
        for change in self._changes(states, is_running):
            batch.append(change)
            if (size := size + len(change.data)) >= BATCH_BYTES:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def _changes(self, states: int, is_running: bool) -> Iterator[Change]:
        with ExitStack() as opened:
            # Open files stay readable when the run drops their state.
            fresh = [
                path for path in saved_states(self._folder)[-states:] if path.name > self._state
            ]
            held = {path.name: _open_all(path, opened) for path in fresh}
            names = set(self._plain_files())
            for name in sorted(self._files.keys() - names):
                del self._files[name]
                yield Change("remove", name)
            for name in sorted(names - {SUMMARY}):
                yield from self._file_changes(name)
            for name, contents in held.items():
                if contents is not None:
                    yield from self._state_changes(name, contents)
        # Last, since it marks the run as finished.
        if SUMMARY in names and not is_running:
            yield from self._file_changes(SUMMARY)

    def _plain_files(self) -> Iterator[str]:
        for parent, folders, names in os.walk(self._folder):
            folders[:] = [name for name in folders if not name.startswith(("state", "incoming"))]
            for name in names:
                if name != LOCK and not name.endswith(".partial"):
                    yield str(Path(parent, name).relative_to(self._folder))

    def _file_changes(self, name: str) -> Iterator[Change]:
        path = self._folder / name
        known, length, crc = self._files.get(name, (None, 0, 0))
        try:
            if (identity := _identity(path.stat())) == known:
                return
            data = path.read_bytes()
        except FileNotFoundError:
            return
        self._files[name] = identity, len(data), zlib.crc32(data)
        if length and len(data) > length and zlib.crc32(data[:length]) == crc:
            yield Change("append", name, data[length:])
        else:
            yield Change("write", name, data)

    def _state_changes(self, state: str, contents: dict[str, IO[bytes]]) -> Iterator[Change]:
        sent = {}
        yield Change("begin", _INCOMING)
        for name, file in contents.items():
            identity = _identity(os.fstat(file.fileno()))
            # Most of replay is hard links to the state before, and so travels only once.
            if source := self._state_files.get(identity):
                yield Change("link", f"{_INCOMING}/{name}", source=source)
            else:
                yield Change("write", f"{_INCOMING}/{name}", file.read())
            sent[identity] = f"{CHECKPOINTS}/{state}/{name}"
            file.close()
        yield Change("commit", f"{CHECKPOINTS}/{state}")
        self._state, self._state_files = state, sent


def _open_all(state: Path, opened: ExitStack) -> dict[str, IO[bytes]] | None:
    """The state's files, or None if the run has dropped it meanwhile."""
    with suppress(FileNotFoundError):
        contents: dict[str, IO[bytes]] = {
            path.name: opened.enter_context(path.open("rb")) for path in state.iterdir()
        }
        if state.exists():
            return contents
    return None


def apply(folder: Path, changes: list[Change]) -> None:
    """Make a Sender's changes to the copy in `folder`."""
    for change in changes:
        with files.writing(path := folder / change.name):
            path.parent.mkdir(parents=True, exist_ok=True)
            match change.kind:
                case "write":
                    files.replace_file(path, change.data)
                case "append":
                    with path.open("ab") as file:
                        file.write(change.data)
                        file.flush()
                        os.fsync(file.fileno())
                case "remove":
                    path.unlink(missing_ok=True)
                case "begin":
                    shutil.rmtree(path, ignore_errors=True)
                case "link":
                    try:
                        os.link(folder / change.source, path)
                    except OSError:  # some file systems have no links
                        files.write_through(path, (folder / change.source).read_bytes())
                case "commit":
                    _commit(folder, path)


def _commit(folder: Path, state: Path) -> None:
    incoming = folder / _INCOMING
    files.sync_folder(incoming)
    incoming.rename(state)
    files.sync_folder(state.parent)
    for old in saved_states(folder)[:-2]:
        # Renamed first, so that a crash cannot leave half a state under its name.
        shutil.rmtree(old.rename(incoming))
