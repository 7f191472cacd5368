"""The `twgq sweep` command in a process of its own, and what its runs leave."""

import json
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil

from tests.sweeps.loopback import kill_tree
from twgq_fast.training import checkpoint, logs, run_files

DUEL = "allies: [{unit: marine, count: 2}]\nenemies: [{unit: marine}]\nepisode_limit: 30\n"


@contextmanager
def command(*arguments, **options):
    program = [sys.executable, "-m", "twgq_fast", "sweep", *map(str, arguments)]
    with subprocess.Popen(
        program, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    ) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                kill_tree(psutil.Process(process.pid))


def rows(folder):
    return [json.loads(line) for line in logs.whole_lines(folder / run_files.METRICS)]


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def saved_steps(folder):
    """Of the latest state, or 0."""
    with suppress(ValueError):  # there is none, or it has just been dropped
        latest = max(folder.glob("checkpoints/state-*"))
        return checkpoint.load(latest / "weights.safetensors").env_steps
    return 0


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True
