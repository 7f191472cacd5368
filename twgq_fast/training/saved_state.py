"""A run's whole state as a folder of safetensors files, which appears in one step."""

import json
import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from twgq_fast import files
from twgq_fast.errors import UserError
from twgq_fast.training import checkpoint
from twgq_fast.training.checkpoint import Checkpoint
from twgq_fast.training.episode import Episode
from twgq_fast.training.hardware import use_threads
from twgq_fast.training.replay_files import Contents, Group, file_path
from twgq_fast.training.run_files import numbered_states

WEIGHTS, REST = "weights.safetensors", "state.safetensors"


@dataclass(frozen=True, slots=True)
class SavedState:
    path: Path
    weights: Checkpoint
    tree: dict[str, Any]
    replay_files: list[Path]
    contents: Contents  # filled as replay is read

    def replay(self) -> Iterator[Episode]:
        return self.contents.read(self.replay_files)


class StateStore:
    """The latest two states of a run, in `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._latest: Path | None = None  # that is known to be whole
        self._contents = Contents()  # of that one
        # Copies need no team of threads beside the learner's.
        self._writer = ThreadPoolExecutor(1, "saver", use_threads, (1,))
        self._job: Future[None] | None = None
        self._is_closed = False

    def load(self, warn: Callable[[str], None]) -> SavedState | None:
        """The latest state that can be read, or None if none has been saved."""
        errors: list[UserError] = []
        for path in reversed(numbered_states(self._folder).values()):
            try:
                state = _read(path)
            except UserError as error:
                errors.append(error)
                continue
            for skipped in errors:
                warn(f"{skipped}; going on from {path.name}")
            self._latest, self._contents = path, state.contents
            return state
        if errors:
            raise errors[0]
        return None

    def save(self, weights: Checkpoint, tree: dict[str, Any], replay: Iterable[Episode]) -> None:
        """Copy a state, and write it in the background. `tree` holds JSON values and tensors."""
        self.wait()
        groups = self._contents.groups(replay)
        small_files = {REST: _encode_tree(tree, len(groups)), WEIGHTS: weights.to_bytes()}
        self._job = self._writer.submit(self._write, small_files, groups)

    def is_busy(self) -> bool:
        """Whether a state is being written. Raises the error of a write that has failed."""
        if self._job is not None and self._job.done():
            self.wait()
        return self._job is not None

    def wait(self) -> None:
        job, self._job = self._job, None
        if job is not None:
            job.result()

    def close(self) -> None:
        """Give up a state that is still being written."""
        self._is_closed = True
        self._writer.shutdown()

    def _write(self, small_files: dict[str, bytes], groups: deque[Group]) -> None:
        older = numbered_states(self._folder)
        path = self._folder / f"state-{max(older, default=0) + 1:05}"
        partial, contents = self._folder / "state.partial", Contents()
        with files.writing(path):
            try:
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir()
                for index in range(len(groups)):
                    if self._is_closed:
                        return
                    # Let go of each group at once, since replay may be dropping its episodes.
                    group = groups.popleft()
                    group.write(file_path(partial, index))
                    contents.note(file_path(path, index), group.episodes)
                for name, data in small_files.items():
                    files.write_through(partial / name, data)
                files.sync_folder(partial)
                partial.rename(path)
                files.sync_folder(self._folder)
                for old in set(older.values()) - {self._latest}:
                    # Renamed first, so that a crash cannot leave half a state under its name.
                    shutil.rmtree(old.rename(partial))
            finally:
                shutil.rmtree(partial, ignore_errors=True)
        self._latest, self._contents = path, contents


def _encode_tree(tree: dict[str, Any], replay_files: int) -> bytes:
    tensors: dict[str, Tensor] = {}

    def set_aside(tensor: Tensor) -> dict[str, str]:
        name = str(len(tensors))
        tensors[name] = tensor.to("cpu", copy=True).contiguous()
        return {"$tensor": name}

    text = json.dumps(tree, default=set_aside)
    return checkpoint.encode(tensors, tree=text, replay_files=replay_files)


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
            replay_files.append(file_path(folder, index))
            checkpoint.check_whole(replay_files[-1])
    return SavedState(folder, weights, tree, replay_files, Contents())
