"""A run's whole state as a folder of safetensors files, which appears in one step."""

import json
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from twgq_fast import files
from twgq_fast.errors import UserError
from twgq_fast.training import checkpoint, episode
from twgq_fast.training.checkpoint import Checkpoint
from twgq_fast.training.episode import Episode

WEIGHTS, REST = "weights.safetensors", "state.safetensors"
REPLAY_FILE_BYTES = 2**25  # replay is copied one file at a time, so saving takes little memory


@dataclass(frozen=True, slots=True)
class SavedState:
    path: Path
    weights: Checkpoint
    tree: dict[str, Any]
    replay_files: list[Path]

    def replay(self) -> Iterator[Episode]:
        for path in self.replay_files:
            with checkpoint.reading(path):
                episodes = episode.split(checkpoint.read(path)[0])
            yield from episodes


class StateStore:
    """The latest two states of a run, in `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._latest: Path | None = None  # that is known to be whole

    def load(self, warn: Callable[[str], None]) -> SavedState | None:
        """The latest state that can be read, or None if none has been saved."""
        errors: list[UserError] = []
        for _, path in sorted(self._numbered().items(), reverse=True):
            try:
                state = _read(path)
            except UserError as error:
                errors.append(error)
                continue
            for skipped in errors:
                warn(f"{skipped}; going on from {path.name}")
            self._latest = path
            return state
        if errors:
            raise errors[0]
        return None

    def save(self, weights: Checkpoint, tree: dict[str, Any], replay: Iterable[Episode]) -> None:
        """Add a state. `tree` holds dictionaries, JSON values and tensors."""
        older = self._numbered()
        path = self._folder / f"state-{max(older, default=0) + 1:05}"
        partial = self._folder / "state.partial"
        with files.writing(path):
            try:
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir()
                _write(partial, weights, tree, replay)
                files.sync_folder(partial)
                partial.rename(path)
                files.sync_folder(self._folder)
                for old in set(older.values()) - {self._latest}:
                    # Renamed first, so that a crash cannot leave half a state under its name.
                    shutil.rmtree(old.rename(partial))
            finally:
                shutil.rmtree(partial, ignore_errors=True)
        self._latest = path

    def _numbered(self) -> dict[int, Path]:
        paths = self._folder.glob("state-*")
        return {int(m[1]): p for p in paths if (m := re.fullmatch(r"state-([0-9]+)", p.name))}


def _replay_file(folder: Path, index: int) -> Path:
    return folder / f"replay-{index:04}.safetensors"


def _groups(episodes: Iterable[Episode]) -> Iterator[list[Episode]]:
    group, size = [], 0
    for one in episodes:
        group.append(one)
        if (size := size + one.nbytes) >= REPLAY_FILE_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def _write(
    folder: Path, weights: Checkpoint, tree: dict[str, Any], replay: Iterable[Episode]
) -> None:
    groups = list(_groups(replay))
    for index, group in enumerate(groups):
        files.write_through(_replay_file(folder, index), checkpoint.encode(episode.join(group)))
    tensors: dict[str, Tensor] = {}

    def set_aside(tensor: Tensor) -> dict[str, str]:
        name = str(len(tensors))
        tensors[name] = tensor.to("cpu", copy=True).contiguous()
        return {"$tensor": name}

    text = json.dumps(tree, default=set_aside)
    rest = checkpoint.encode(tensors, tree=text, replay_files=len(groups))
    files.write_through(folder / REST, rest)
    files.write_through(folder / WEIGHTS, weights.to_bytes())


def _read(folder: Path) -> SavedState:
    weights = checkpoint.load(folder / WEIGHTS)
    tensors, header = checkpoint.read(folder / REST)
    with checkpoint.reading(folder / REST):
        tree = json.loads(
            header["tree"], object_hook=lambda d: tensors[d["$tensor"]] if "$tensor" in d else d
        )
        # Users may delete all of the replay, for its size.
        count = header["replay_files"] if any(folder.glob("replay-*")) else 0
        replay_files = []
        for index in range(count):
            replay_files.append(_replay_file(folder, index))
            checkpoint.read(replay_files[-1])
    return SavedState(folder, weights, tree, replay_files)
