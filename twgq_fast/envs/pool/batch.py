"""Worker processes behind the batched interface."""

import base64
import os
import threading
import time
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from twgq_fast.envs.base import EnvSpec, Step
from twgq_fast.envs.games.film import Film
from twgq_fast.envs.pool import protocol
from twgq_fast.envs.pool.protocol import FINAL_VIEW, OUTCOME, VIEW, Message
from twgq_fast.envs.pool.supervisor import Supervisor
from twgq_fast.errors import Halted, UserError

PATIENCE = 0.1  # seconds that a call waits for an environment, before it reports none


class ProcessPool:
    """Environments that each run at their own pace. A Step holds those that are ready.

    The constructor creates one environment to learn its sizes. Set `num_envs` before the first
    reset, which launches them all. With `lockstep`, a Step holds all environments or none.

    Attributes:
        name: the map's own spelling.
        worker_bytes: the memory that one more environment is expected to take.
        game: what the latest launch told of itself.
        has_units: the game is a battle, which can be filmed.
        films: set it before the first step to keep `film`, that of the latest episode to end.
    """

    def __init__(
        self, supervisor: Supervisor, stop: threading.Event, *, lockstep: bool = False
    ) -> None:
        self.supervisor, self._lockstep = supervisor, lockstep
        supervisor.grow(1)
        created = self._first_environment(stop)
        self.name: str = created["name"]
        self.spec = EnvSpec(**created["spec"])
        self.worker_bytes: int = created["bytes"]
        self.game: dict[str, Any] = {}
        self.has_units: bool = created["has_units"]
        self.films = False
        self.film: Film | None = None
        self.num_envs, self.idle_seconds = 1, 0.0
        self._rows: dict[str, NDArray] = {}
        self._reported = np.zeros(0, np.int64)  # the slots of the latest Step
        self._ready: set[int] = set()  # to be reported
        self._ended: set[int] = set()  # whose rows hold an ending that is yet to be reported
        self._restarted: set[int] = set()
        self._to_reset: set[int] = set()  # as soon as they are idle

    def reset(self) -> Step:
        if self._rows:
            idle = self._ready.union(self._reported.tolist())
            self._ready, self._to_reset = set(), set(range(self.num_envs)) - idle
            for slot in idle:
                self._restart(slot)
        else:
            rows = self.supervisor.rows.fileno()
            os.ftruncate(rows, self.num_envs * protocol.row_type(self.spec).itemsize)
            self._rows = protocol.map_rows(rows, self.spec)
            self._restarted = set(range(self.num_envs))
            self.supervisor.grow(self.num_envs)
            self.supervisor.command(0, Message.RESET, "launch")
        return self._gather()

    def step(self, actions: Tensor) -> Step:
        slots = self._reported
        self._rows["actions"][slots] = actions.numpy()
        waited = time.monotonic() - self._rows["ready_at"][slots]
        self.idle_seconds += float(waited.sum()) / self.num_envs
        message = Message.FILMED_STEP if self.films else Message.STEP
        for slot in slots.tolist():
            self.supervisor.command(slot, message, "step")
        return self._gather()

    def replay(self) -> bytes:
        """The game's recording of the episodes of a pool of one, which the latest Step holds."""
        restarts = self.supervisor.restarts
        self.supervisor.command(0, Message.SEND_REPLAY, "reset")
        while self.supervisor.restarts == restarts:
            for _, message, details in self.supervisor.messages(PATIENCE):
                if message is Message.REPLAY:
                    return base64.b64decode(details)
        raise Halted(f"the game gave no replay: {self.supervisor.events[-1]['cause']}")

    def close(self) -> None:
        self.supervisor.close()

    def _first_environment(self, stop: threading.Event) -> dict[str, Any]:
        while not stop.is_set():
            for _, message, details in self.supervisor.messages(PATIENCE):
                if message is Message.CREATED:
                    return details
        raise Halted("stopped before the environment had started")

    def _gather(self) -> Step:
        wanted = self.num_envs if self._lockstep else 1
        deadline = time.monotonic() + PATIENCE
        while len(self._ready) < wanted and (left := deadline - time.monotonic()) > 0:
            for event in self.supervisor.messages(left):
                self._handle(*event)
        ready = sorted(self._ready) if len(self._ready) >= wanted else []
        self._reported = slots = np.array(ready, np.int64)
        arrays = {name: self._rows[name][slots] for name in VIEW + FINAL_VIEW + OUTCOME}
        arrays["restarted"] = np.array([slot in self._restarted for slot in ready], np.bool_)
        for pending in self._ready, self._ended, self._restarted:
            pending.difference_update(ready)
        arrays["slots"] = slots
        return Step(**{name: torch.from_numpy(array) for name, array in arrays.items()})

    def _handle(self, slot: int, message: Message, details: Any) -> None:
        match message:
            case Message.READY if slot in self._to_reset:
                self._restart(slot)
            case Message.READY:
                self._ready.add(slot)
            case Message.ENDED:
                self._ended.add(slot)
                self.film = details
            case Message.CREATED:
                if (spec := EnvSpec(**details["spec"])) != self.spec:
                    raise UserError(f"the environments differ: one has {self.spec}, one {spec}")
                self.supervisor.command(slot, Message.RESET, "launch")
            case Message.LAUNCHED:
                self.game = details
            case Message.FAILED:
                self._ready.discard(slot)
                # An episode that ended before the fault is whole, and is reported as usual.
                if slot not in self._ended:
                    self._void(slot)

    def _restart(self, slot: int) -> None:
        self._to_reset.discard(slot)
        self._ended.discard(slot)
        self._void(slot)
        self.supervisor.command(slot, Message.RESET, "reset")

    def _void(self, slot: int) -> None:
        self._restarted.add(slot)
        for name in OUTCOME:
            self._rows[name][slot] = 0
