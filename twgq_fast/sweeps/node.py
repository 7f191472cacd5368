"""A worker on a node of the cluster. It holds one run at a time, in a folder of its own."""

import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from twgq_fast.sweeps import mirror
from twgq_fast.sweeps.job import Ended, Event, Job
from twgq_fast.sweeps.launcher import Launcher, RunProcess
from twgq_fast.training.run_files import CHECKPOINTS

POLL_SECONDS = 0.5


class SweepWorker:
    _process: RunProcess
    _sender: mirror.Sender

    def __init__(self) -> None:
        scratch = Path(tempfile.mkdtemp(prefix="twgq-sweep-"))
        self._launcher = Launcher(scratch)
        self._luggage, self._folder = scratch / "luggage", scratch / "run"
        self._batches: Iterator[list[mirror.Change]] | None = None
        self._is_running = False

    def clear(self) -> None:
        for folder in self._luggage, self._folder:
            shutil.rmtree(folder, ignore_errors=True)
        (self._folder / CHECKPOINTS).mkdir(parents=True)

    def receive(self, changes: list[mirror.Change]) -> None:
        mirror.apply(self._folder, changes)

    def start(self, job: Job, luggage: dict[str, bytes]) -> None:
        """`luggage` holds the files that `job` names, by their relative paths."""
        mirror.apply(self._luggage, [mirror.Change("write", *file) for file in luggage.items()])
        self._sender = mirror.Sender(self._folder)
        for _ in self._sender.batches():
            pass  # the driver has these already
        plugins = tuple(self._luggage / file for file in job.plugins)
        weights = job.weights and self._luggage / job.weights
        job = replace(job, folder=self._folder, plugins=plugins, weights=weights)
        self._process, self._is_running = self._launcher.start(job), True

    def poll(self, stop: bool) -> list[Event]:
        self._process.obey(stop=stop)
        events = self._process.events(POLL_SECONDS)
        self._is_running = not any(isinstance(event, Ended) for event in events)
        return events

    def fetch(self) -> list[mirror.Change] | None:
        """The next of the folder's changes. After None, it is looked at afresh."""
        self._batches = self._batches or self._sender.batches(is_running=self._is_running)
        if (batch := next(self._batches, None)) is None:
            self._batches = None
        return batch
