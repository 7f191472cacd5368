"""Starting runs in processes of their own, and following them."""

import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from twgq_fast.sweeps.job import Ended, Event, Job


class RunProcess:
    def __init__(self, connection: Connection, job: Job) -> None:
        self._connection = connection
        self._order: str | None = None
        self._ending: Ended | None = None
        with suppress(OSError):  # a dead process shows when its events are read
            connection.send(job)

    def obey(self, *, stop: bool, kill: bool = False) -> None:
        """Have the run save and end, or end at once. It is told each order only once."""
        order = "kill" if kill else "stop" if stop else None
        if order not in (None, self._order):
            self._order = order
            with suppress(OSError):
                self._connection.send(order)

    def events(self, seconds: float) -> list[Event]:
        """What the run tells within `seconds`. Ended comes last, once its process has gone."""
        events: list[Event] = []
        try:
            while self._connection.poll(0 if events else seconds):
                if isinstance(event := self._connection.recv(), Ended):
                    self._ending = self._ending or event  # the run's own knows more
                else:
                    events.append(event)
        except (EOFError, OSError):
            self._connection.close()
            events.append(self._ending or Ended("its process vanished", is_lost=True))
        return events


class Launcher:
    """Runs that it starts save and end when this process does, however that happens.

    The folder `scratch` is removed after them.
    """

    def __init__(self, scratch: Path | None = None) -> None:
        self._scratch = [] if scratch is None else [str(scratch)]
        self._lock = threading.Lock()
        self._start_server()

    def start(self, job: Job) -> RunProcess:
        ours, theirs = socket.socketpair()
        with self._lock, theirs, suppress(OSError):
            if self._server.poll() is not None:
                self._requests.close()
                self._start_server()
            socket.send_fds(self._requests, [b"r"], [theirs.fileno()])
        return RunProcess(Connection(ours.detach()), job)

    def close(self) -> None:
        """Call it when the runs have ended."""
        self._requests.close()
        self._server.kill()  # it may still be importing
        self._server.wait()

    def _start_server(self) -> None:
        self._requests, theirs = socket.socketpair()
        path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
        program = [sys.executable, "-Pu", "-m", f"{__package__}.fork_server"]
        with theirs:
            self._server = subprocess.Popen(
                [*program, str(theirs.fileno()), *self._scratch],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": path},
                start_new_session=True,  # Ctrl-C reaches the sweep alone, which passes it on
            )
