"""Connecting to a Ray cluster, with a message rather than a wait when there is none."""

import logging
import signal
import socket
import threading
from concurrent.futures import Future
from types import ModuleType
from urllib.parse import urlsplit

from twgq_fast import interrupts
from twgq_fast.errors import UserError

REACH_SECONDS = 5.0
JOIN_SECONDS = 60.0


def import_ray() -> ModuleType:
    try:
        import ray
    except ImportError as error:
        raise UserError(
            f'--address needs Ray ({error}); run `pip install ".[ray]"` in the twgq-fast folder, '
            "under Python 3.14 at most"
        ) from error
    return ray


def connect(address: str) -> bool:
    """Whether a connection was made, rather than found. The caller ends one that was made."""
    ray = import_ray()
    if ray.is_initialized():
        if address != "auto":
            raise UserError("this program is connected to Ray already; use the address 'auto'")
        return False
    if address != "auto":
        _reach(address)
    joined: Future[object] = Future()

    def join() -> None:
        try:
            joined.set_result(ray.init(address, log_to_driver=False, logging_level=logging.ERROR))
        except Exception as error:
            joined.set_exception(error)

    # In a thread, since Ray keeps trying for many minutes.
    threading.Thread(target=join, daemon=True).start()
    try:
        joined.result(JOIN_SECONDS)
    except Exception as error:
        cause = str(error).strip() or f"no answer in {JOIN_SECONDS:.0f} s"
        raise UserError(
            f"cannot join the Ray cluster at {address}: {cause}\nRun the sweep on one of its "
            "nodes; `ray start --address HEAD:PORT --num-cpus 0` makes this machine one"
        ) from error
    if threading.current_thread() is threading.main_thread():
        for number in interrupts.SIGNALS:  # Ray's library has put its own handler for SIGTERM
            if (handler := signal.getsignal(number)) is not None:
                signal.signal(number, handler)
    return True


def _reach(address: str) -> None:
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not (host and port):
        raise UserError(f"--address is {address!r}; expected the head's HOST:PORT, or auto")
    try:
        socket.create_connection((host, port), REACH_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise UserError(
            f"cannot reach a Ray cluster at {address} ({error}); `ray start --head` starts one"
        ) from None
