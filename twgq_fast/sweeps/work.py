"""The work of a run's own process."""

import faulthandler
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import torch

from twgq_fast.errors import TrainingError, UserError
from twgq_fast.plugins import load_plugins
from twgq_fast.progress import ProgressDisplay
from twgq_fast.sweeps.job import LOG, Ended, Event, Job, Note, Progress
from twgq_fast.training.loop import resume

REPORT_SECONDS = 0.5
ERROR_CHARACTERS = 1000  # the log has the rest


class _Reporter(ProgressDisplay):
    """Writes the lines of `twgq train` to the log, and tells the sweep."""

    def __init__(self, report: Callable[[Event], None]) -> None:
        super().__init__()
        self._report, self._reported = report, 0.0

    def resumed(self, env_steps: int) -> None:
        super().resumed(env_steps)
        self._report(Note(f"resumed after {env_steps:,} steps"))

    def advanced(self, env_steps: int) -> None:
        super().advanced(env_steps)
        if time.monotonic() - self._reported > REPORT_SECONDS:
            self._reported = time.monotonic()
            self._report(Progress(env_steps, self._score))


def work(job: Job, report: Callable[[Event], None], stop: threading.Event) -> None:
    try:
        _log_to(job.folder / LOG)
        if job.gpu is not None:
            os.environ["CUDA_VISIBLE_DEVICES"] = job.gpu
        # Not the setting `threads`, which would hold a later `twgq resume` to this share.
        torch.set_num_threads(job.cores)
        load_plugins(job.plugins)
        with closing(_Reporter(report)) as reporter:
            resume(
                job.folder,
                settings=job.changes,
                observer=reporter,
                stop=stop,
                init_copy=job.weights,
            )
    except (UserError, TrainingError) as error:
        print(f"Error: {error}", file=sys.stderr)
        report(Ended(str(error)[:ERROR_CHARACTERS]))
    except Exception as error:
        traceback.print_exc()
        report(Ended(f"{type(error).__name__}: {error}"[:ERROR_CHARACTERS]))


def _log_to(path: Path) -> None:
    with path.open("ab") as log:
        os.dup2(log.fileno(), sys.stdout.fileno())
        os.dup2(log.fileno(), sys.stderr.fileno())
    faulthandler.enable()
