"""Starting and ending worker processes, so that none outlives the trainer."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import IO

from twgq_fast.envs.games.base import Game
from twgq_fast.envs.pool import protocol, reaper
from twgq_fast.errors import UserError, ending

OUTPUT_BYTES = 3000  # of a worker's latest output, quoted when it fails


@dataclass(frozen=True, slots=True)
class Worker:
    process: subprocess.Popen[bytes]
    connection: Connection
    log: IO[bytes]
    folder: str
    seed: int

    def send(self, message: protocol.Message) -> None:
        with suppress(OSError):  # a dead worker shows when its reply is read
            protocol.send(self.connection, message)


def _nameless_memory() -> IO[bytes]:
    """A file that the system frees with its last user, so that no crash can leave it behind."""
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("twgq"), "w+b", buffering=0)
    return tempfile.TemporaryFile(buffering=0)


class Launcher:
    """Starts workers that each call `open_game(seed)`, in a process group of their own."""

    def __init__(self, open_game: Callable[[int], Game]) -> None:
        import cloudpickle  # simulator runs do without it

        try:
            recipe = cloudpickle.dumps(open_game)
        except Exception as error:
            raise UserError(f"the factory cannot be sent to other processes: {error}") from error
        self._recipe, self.rows = _nameless_memory(), _nameless_memory()
        self._recipe.write(recipe)
        self._folder = tempfile.mkdtemp(prefix="twgq-")
        self._reaper = subprocess.Popen(
            [sys.executable, "-I", "-S", reaper.__file__, self._folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        self._environment = {
            "OMP_NUM_THREADS": "1",
            **os.environ,
            "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
        }

    def start(self, slot: int, seed: int) -> Worker:
        Path(self._folder).mkdir(0o700, exist_ok=True)  # long runs outlast cleaners of /tmp
        folder = tempfile.mkdtemp(dir=self._folder)
        # Not a pipe, which would block the game whenever the pool is not reading.
        log = Path(folder, "output").open("a+b", buffering=0)  # noqa: SIM115
        ours, theirs = socket.socketpair()
        with ours, theirs:
            shared = theirs.fileno(), self._recipe.fileno(), self.rows.fileno()
            program = [sys.executable, "-Pu", "-Xfaulthandler", "-m", f"{__package__}.worker"]
            process = subprocess.Popen(
                [*program, *map(str, (*shared, slot, seed))],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=shared,
                env=self._environment | {"TMPDIR": folder},
                start_new_session=True,
            )
            worker = Worker(process, Connection(ours.detach()), log, folder, seed)
        self._tell_reaper(process.pid)
        worker.send(protocol.Message.WORKING)
        return worker

    def kill(self, worker: Worker) -> tuple[str, str]:
        """End a worker and all it started. Returns how it ended, and its latest output."""
        # Until it is waited for, its number cannot pass to another program's process.
        reaper.kill_group(worker.process.pid)
        self._tell_reaper(-worker.process.pid)
        with suppress(subprocess.TimeoutExpired):  # stuck in a driver or a network file system
            worker.process.wait(5)
        worker.connection.close()
        with worker.log as log:
            log.seek(max(log.seek(0, os.SEEK_END) - OUTPUT_BYTES, 0))
            output = log.read(OUTPUT_BYTES).decode(errors="replace").strip()
        shutil.rmtree(worker.folder, ignore_errors=True)
        return ending(worker.process.returncode or 0), output

    def close(self) -> None:
        self._reaper.communicate(b"0\n")  # a fork of this process would keep the pipe open
        self._recipe.close()
        self.rows.close()

    def _tell_reaper(self, group: int) -> None:
        assert self._reaper.stdin is not None
        with suppress(BrokenPipeError):
            self._reaper.stdin.write(b"%d\n" % group)
