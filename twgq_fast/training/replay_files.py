"""Replay as a state's numbered files. Those that the state before holds are linked, not written."""

import os
import weakref
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from twgq_fast import files
from twgq_fast.errors import UserError
from twgq_fast.training import checkpoint, episode
from twgq_fast.training.episode import Episode

FILE_BYTES = 2**25  # replay is copied one file at a time, so saving takes little memory


def file_path(folder: Path, index: int) -> Path:
    return folder / f"replay-{index:04}.safetensors"


@dataclass(frozen=True, slots=True)
class Group:
    """The episodes of one file, and an earlier file with just these if there is one."""

    episodes: list[Episode]
    source: Path | None = None

    def write(self, path: Path) -> None:
        if self.source is not None:
            # It may have been deleted or damaged since, and some file systems have no links.
            with suppress(UserError, OSError):
                checkpoint.check_whole(self.source)
                return os.link(self.source, path)
        files.write_through(path, checkpoint.encode(episode.join(self.episodes)))


class Contents:
    """Which episodes a state's full files hold. It keeps no episode alive."""

    def __init__(self) -> None:
        self._files: list[tuple[Path, list[weakref.ref[Episode]]]] = []

    def note(self, path: Path, episodes: list[Episode]) -> None:
        # Short files are left out, or frequent saves would pile them up.
        if sum(one.nbytes for one in episodes) >= FILE_BYTES:
            self._files.append((path, list(map(weakref.ref, episodes))))

    def read(self, paths: Iterable[Path]) -> Iterator[Episode]:
        for path in paths:
            with checkpoint.reading(path):
                episodes = episode.split(checkpoint.read(path)[0])
            self.note(path, episodes)
            yield from episodes

    def groups(self, replay: Iterable[Episode]) -> deque[Group]:
        """`replay` in order, cut so that as many as can be of the noted files serve again."""
        by_first = {id(held[0]()): (path, held) for path, held in self._files}
        episodes, groups = list(replay), deque[Group]()
        start = size = 0
        while start < len(episodes):
            path, held = by_first.get(id(episodes[start]), (None, []))
            same = episodes[start : start + len(held)]
            if held and [id(one()) for one in held] == list(map(id, same)):
                groups.append(Group(same, path))
                start, size = start + len(same), 0
                continue
            if size == 0 or size >= FILE_BYTES:
                groups.append(Group([]))
                size = 0
            groups[-1].episodes.append(episodes[start])
            start, size = start + 1, size + episodes[start].nbytes
        return groups
