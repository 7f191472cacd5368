"""The files that a run appends to: its metrics, their TensorBoard copy, and its workers' events."""

import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from twgq_fast.errors import UserError
from twgq_fast.files import writing
from twgq_fast.training.run_files import METRICS, WORKERS


def whole_lines(path: Path) -> list[bytes]:
    """The lines of a log, less a last one that a crash cut short."""
    lines = path.read_bytes().splitlines(keepends=True) if path.exists() else []
    return [line for line in lines if line.endswith(b"\n")]


def _open_at(path: Path, lines: list[bytes]) -> IO[bytes]:
    file = path.open("ab")
    file.truncate(sum(map(len, lines)))
    return file


class Logs:
    """Appends to the logs in `folder`, after the first `rows` rows of metrics that it holds."""

    def __init__(self, folder: Path, rows: int) -> None:
        self._folder, self.rows = folder, 0
        self.last_steps: int | None = None  # of the last row
        kept = whole_lines(folder / METRICS)[:rows]
        try:
            self.earlier = earlier = [json.loads(line) for line in kept]
        except ValueError as error:
            raise UserError(f"{folder / METRICS} is damaged: {error}") from None
        with writing(folder):
            self._metrics = _open_at(folder / METRICS, kept)
            # TensorBoard's copy is written afresh, so that it holds exactly the rows kept.
            for old in folder.glob("events.out.tfevents.*.twgq"):
                old.unlink()
            now = time.time()
            self._events = (folder / f"events.out.tfevents.{time.time_ns()}.twgq").open("xb")
            self._write_event(Event(wall_time=now, file_version="brain.Event:2"))
            for row in earlier:
                self._count(row, now + row["wall_seconds"] - earlier[-1]["wall_seconds"])
        self._workers: IO[bytes] | None = None

    def add_row(self, row: Mapping[str, Any]) -> None:
        self._append(self._metrics, row)
        with writing(self._folder):
            self._count(row, time.time())

    def add_worker_event(self, event: Mapping[str, Any]) -> None:
        if self._workers is None:
            with writing(path := self._folder / WORKERS):
                self._workers = _open_at(path, whole_lines(path))
        self._append(self._workers, event)

    def sync(self) -> None:
        """Wait until the rows are on the disk, before a saved state counts on them."""
        with writing(self._folder / METRICS):
            os.fsync(self._metrics.fileno())

    def close(self) -> None:
        for file in filter(None, (self._metrics, self._events, self._workers)):
            with suppress(OSError):  # a write that failed has been reported, and would fail again
                file.close()

    def _append(self, file: IO[bytes], record: Mapping[str, Any]) -> None:
        with writing(Path(file.name)):
            file.write(json.dumps(record).encode() + b"\n")
            file.flush()

    def _count(self, row: Mapping[str, Any], wall_time: float) -> None:
        self.rows, self.last_steps = self.rows + 1, row["env_steps"]
        summary = Summary(value=[Summary.Value(tag=k, simple_value=v) for k, v in row.items()])
        self._write_event(Event(wall_time=wall_time, step=row["env_steps"], summary=summary))

    def _write_event(self, event: Event) -> None:
        RecordWriter(self._events).write(event.SerializeToString())
        self._events.flush()
