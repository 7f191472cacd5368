"""Giving up threads while other programs use the same cores.

A team of threads runs at the pace of whichever has to queue for a core, and the rest spin
meanwhile. So runs that share cores all finish sooner with fewer threads each.
"""

import time
from pathlib import Path

import torch

SCHEDULER_TIMES = Path("/proc/thread-self/schedstat")
WINDOW = 0.5  # seconds between looks
CROWDED = 0.25  # of the time spent queueing for a core
RETRY = 20.0  # seconds before more threads are tried again


def queued_seconds() -> float:
    """How long this thread has been ready to run without a core, or 0 if the system cannot say."""
    try:
        return int(SCHEDULER_TIMES.read_text().split()[1]) / 1e9
    except OSError:
        return 0.0


class ThreadCount:
    """Keeps the calling thread's team at `most`, or smaller while the cores are crowded."""

    def __init__(self, most: int) -> None:
        self._most = self._count = most
        self._changed_at = self._looked_at = time.perf_counter()
        self._queued = queued_seconds()

    def adjust(self) -> None:
        now = time.perf_counter()
        if now - self._looked_at < WINDOW:
            return
        queued = queued_seconds()
        if queued - self._queued > CROWDED * (now - self._looked_at):
            self._count, self._changed_at = max(self._count // 2, 1), now
        elif now - self._changed_at > RETRY:
            self._count, self._changed_at = min(2 * self._count, self._most), now
        self._looked_at, self._queued = now, queued
        if self._count != torch.get_num_threads():
            torch.set_num_threads(self._count)
