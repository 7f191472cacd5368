"""Turning Ctrl-C and SIGTERM into a request to stop, so that a run can save first."""

import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def caught(numbers: Iterable[int] = SIGNALS) -> Iterator[tuple[threading.Event, list[int]]]:
    """An event that the first signal sets, and the signals received. A second one interrupts."""
    stop = threading.Event()
    received: list[int] = []

    def handle(number: int, _frame: object) -> None:
        signal.signal(number, signal.default_int_handler)
        received.append(number)
        stop.set()

    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield stop, received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def deferred(stop: threading.Event | None) -> Iterator[threading.Event]:
    """The caller's `stop`, or else one set by a signal that then takes effect after the block."""
    if stop is not None or threading.current_thread() is not threading.main_thread():
        yield stop or threading.Event()
        return
    defaults = signal.SIG_DFL, signal.default_int_handler
    with caught([n for n in SIGNALS if signal.getsignal(n) in defaults]) as (stop, received):
        yield stop
    if received:
        signal.raise_signal(received[0])
