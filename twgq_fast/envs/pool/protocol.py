"""What a pool and its workers share: one row of memory each, and short messages."""

import json
import mmap
from enum import IntEnum, auto
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twgq_fast.envs.base import EnvSpec

VIEW = ("obs", "state", "avail_actions")
FINAL_VIEW = tuple(f"final_{name}" for name in VIEW)
OUTCOME = ("reward", "terminated", "truncated", "won")


class Message(IntEnum):
    # To a worker.
    RESET = auto()
    STEP = auto()
    FILMED_STEP = auto()  # a step that notes where the units are
    SEND_REPLAY = auto()
    CLOSE = auto()
    # From a worker.
    CREATED = auto()  # with the environment's name, spec, memory need and whether it has units
    LAUNCHED = auto()  # with the game's description
    WORKING = auto()  # renews the deadline; also a pool's first word to a worker
    ENDED = auto()  # the row holds the episode's last step, and a reset has begun; with any film
    READY = auto()  # the row holds a view to act on
    REPLAY = auto()  # with the replay in base 64
    REFUSED = auto()  # with a mistake of the user's
    FAILED = auto()  # with the cause


def send(connection: Connection, message: Message, details: Any = None) -> None:
    connection.send_bytes(
        bytes([message]) + (b"" if details is None else json.dumps(details).encode())
    )


def receive(connection: Connection) -> tuple[Message, Any]:
    data = connection.recv_bytes()
    return Message(data[0]), json.loads(data[1:]) if len(data) > 1 else None


def row_type(spec: EnvSpec) -> np.dtype:
    view = [
        (np.float32, (spec.n_agents, spec.obs_dim)),
        (np.float32, (spec.state_dim,)),
        (np.bool_, (spec.n_agents, spec.n_actions)),
    ]
    fields: list[tuple[Any, ...]] = [
        *((name, *kind) for name, kind in zip(VIEW + FINAL_VIEW, 2 * view, strict=True)),
        *((name, np.float32 if name == "reward" else np.bool_) for name in OUTCOME),
        ("actions", np.int64, (spec.n_agents,)),
        ("ready_at", np.float64),  # on the monotonic clock, which all processes share
    ]
    return np.dtype(fields, align=True)


def map_rows(descriptor: int, spec: EnvSpec) -> dict[str, NDArray]:
    """Each field of the rows in the file `descriptor`, as an array [slots, ...] of its memory."""
    rows = np.frombuffer(mmap.mmap(descriptor, 0), row_type(spec))
    return {name: rows[name] for name in rows.dtype.names or ()}
