"""A program that imports the trainer once, and forks a process for each run.

It never touches CUDA or OpenMP, which would not survive a fork. multiprocessing's own fork server
is one for the whole program and runs the caller's main script again in each child.
"""

import gc
import multiprocessing
import os
import shutil
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, wait

from twgq_fast import interrupts
from twgq_fast.errors import ending
from twgq_fast.garbage import uncollected
from twgq_fast.sweeps.job import Ended, Event

# Not SIGTERM, which a scheduler sends to every process, and which the second time ends a run.
STOP = signal.SIGUSR1
GRACE_SECONDS = 20.0  # for a run to save, once the sweep has gone


def _report(sweep: Connection, stop: threading.Event, event: Event) -> None:
    try:
        sweep.send(event)
    except OSError:
        stop.set()


def _keep(sweep: Connection, work: Callable[..., None]) -> None:
    """Be the parent of one run: pass on the sweep's orders, and tell it how the process ended."""
    # Before the fork, so that the run has its handlers from its first moment.
    with interrupts.caught((*interrupts.SIGNALS, STOP)) as (stop, _):
        report = partial(_report, sweep, stop)
        run = multiprocessing.get_context("fork").Process(
            target=work, args=(sweep.recv(), report, stop)
        )
        run.start()
        assert run.pid is not None
        is_stopping = False
        try:
            while run.sentinel not in wait([sweep, run.sentinel]):
                try:
                    order = sweep.recv()
                except (EOFError, OSError):
                    order = None
                if order == "kill":
                    run.kill()
                elif not is_stopping:
                    os.kill(run.pid, STOP)
                is_stopping = True
                if order != "stop":
                    break
            run.join(GRACE_SECONDS)
        finally:
            run.kill()
            run.join()
        code = run.exitcode or 0
        report(Ended(f"its process ended with {ending(code)}" if code else None, is_lost=code < 0))


def main(requests: socket.socket, scratch: list[str]) -> None:
    """Fork for each connection that arrives. At the end, remove the `scratch` folders."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # this ends when the sweep does
    # Ray kills a worker's own children with it, so it takes a grandchild to clean up.
    if scratch and os.fork():
        requests.close()
        os.wait()
        return
    with uncollected():
        from twgq_fast.sweeps.work import work
    gc.freeze()  # a collection would write to, and so copy, the pages that the runs share
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so the system reaps the children
    while descriptors := socket.recv_fds(requests, 1, 1)[1]:
        with Connection(descriptors[0]) as sweep:
            if os.fork() == 0:
                try:
                    requests.close()
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    _keep(sweep, work)
                finally:
                    os._exit(0)
    with suppress(ChildProcessError):
        os.wait()  # for all of them, since they are reaped unseen
    for folder in scratch:
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])), sys.argv[2:])
    os._exit(0)  # taking torch apart is slow, and there is nothing to flush
