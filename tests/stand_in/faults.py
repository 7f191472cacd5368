"""What the stand-in is told to do wrong, and its record of having done so."""

import fcntl
import json
import os
import random
import sys
import threading
import time
from collections import Counter
from pathlib import Path
from typing import Literal

from pydantic import Field

from twgq_fast.envs.data_file import Record

EXIT_CODE = 23

# A reset is any but a game's first, which is part of its launch. A spawn is smacv2's request for
# one side's units.
Event = Literal["launch", "reset", "step", "spawn"]


class Fault(Record):
    """Strikes at every `on` event, unless `at`, `launches` or `rate` narrows that down.

    A crash writes to stderr and exits; at the launch, that is a refusal to start. An error is a
    reply that reports one. A request that is ignored gets its usual reply.
    """

    kind: Literal["crash", "hang", "error", "ignore"]
    on: Event
    at: int | None = None  # the nth such event of a process, or the nth launch; from 1
    launches: tuple[int, ...] | None = None  # only in the processes of these launches; from 1
    rate: float = Field(1, ge=0, le=1)
    exit_code: int = EXIT_CODE  # negative: die of that signal

    def __init__(self, kind, on, **details):
        super().__init__(kind=kind, on=on, **details)


class Behaviour(Record):
    faults: tuple[Fault, ...] = ()
    fault_seed: int = 0
    launch_seconds: float = 0
    reset_seconds: float = 0
    step_seconds: float = 0


class Refused(Exception):
    """To be reported in the reply's list of errors."""


def launches(sc2path):
    """The `pid` and `port` of every launch so far, in order."""
    return _read(Path(sc2path) / "launches.jsonl")


def injected(sc2path):
    """The `kind`, `on`, `at` and `launch` of every fault so far, each logged before it struck."""
    return _read(Path(sc2path) / "faults.jsonl")


def _read(path):
    with path.open("a+") as log:
        fcntl.flock(log, fcntl.LOCK_SH)
        log.seek(0)
        return [json.loads(line) for line in log]


def _append(path, **entry):
    """Log `entry`, and return its line number."""
    with path.open("a+") as log:
        fcntl.flock(log, fcntl.LOCK_EX)
        print(json.dumps(entry), file=log, flush=True)
        log.seek(0)
        return sum(1 for _ in log)


class Injector:
    """The faults and delays of one process."""

    def __init__(self, sc2path, port):
        self._log = sc2path / "faults.jsonl"
        self._behaviour = Behaviour.model_validate_json((sc2path / "behaviour.json").read_text())
        self._launch = _append(sc2path / "launches.jsonl", pid=os.getpid(), port=port)
        self._random = random.Random(f"{self._behaviour.fault_seed} {self._launch}")
        self._counts = Counter(launch=self._launch - 1)

    def allows(self, event):
        """Do what is due at `event`, and say whether the request is to be carried out."""
        self._counts[event] += 1
        count = self._counts[event]
        time.sleep(getattr(self._behaviour, f"{event}_seconds", 0))
        for fault in self._behaviour.faults:
            if (
                fault.on == event
                and fault.at in (None, count)
                and (fault.launches is None or self._launch in fault.launches)
                and self._random.random() < fault.rate
            ):
                _append(self._log, kind=fault.kind, on=event, at=count, launch=self._launch)
                _strike(fault, f"stand-in: injected {fault.kind} at {event} {count}")
                return False
        return True


def _strike(fault, message):
    if fault.kind == "hang":
        threading.Event().wait()
    elif fault.kind == "error":
        raise Refused(message)
    elif fault.kind == "crash":
        print(message, file=sys.stderr, flush=True)
        if fault.exit_code < 0:
            os.kill(os.getpid(), -fault.exit_code)
        os._exit(fault.exit_code)
