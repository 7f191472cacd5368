"""Keeping every slot of a pool at work: deadlines, and a new worker for each one that fails."""

import math
import selectors
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from twgq_fast.envs.games.base import Game
from twgq_fast.envs.pool import protocol
from twgq_fast.envs.pool.processes import Launcher, Worker
from twgq_fast.envs.pool.protocol import Message
from twgq_fast.errors import Halted, UserError

type Phase = Literal["launch", "reset", "step"]

SEEDS = 2**31  # so that a seed suits libraries that keep it in a signed 32-bit integer
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 0.25, 30.0
FAULTS_WITHOUT_PROGRESS = 20  # beyond two a slot, which one outage can cause
CLOSING_SECONDS = 5.0


@dataclass(slots=True)
class _Slot:
    worker: Worker | None = None
    phase: Phase = "launch"
    deadline: float = 0.0  # of the worker's next word, or without a worker, of starting one
    failed_launches: int = 0


class Supervisor:
    """Runs workers, passes on their messages, and reports each one it replaces as FAILED.

    Attributes:
        events: launches and faults, for the caller to take and record.
        restarts: workers replaced so far.
    """

    def __init__(
        self,
        open_game: Callable[[int], Game],
        seed: int,
        timeouts: Mapping[Phase, float],
        launch_attempts: int,
    ) -> None:
        self._launcher = Launcher(open_game)
        self.rows = self._launcher.rows
        self._next_seed, self._timeouts, self._attempts = seed, timeouts, launch_attempts
        self._selector = selectors.DefaultSelector()
        self._slots: list[_Slot] = []
        self._faults_in_a_row = 0
        self._has_played = False  # from then on, a refusal is a fault like any other
        self.events: deque[dict[str, Any]] = deque()
        self.restarts = 0

    def grow(self, slots: int) -> None:
        self._slots += [_Slot() for _ in range(len(self._slots), slots)]

    def command(self, index: int, message: Message, phase: Phase) -> None:
        """Set an idle worker to work, under the deadline of `phase`."""
        slot = self._slots[index]
        assert slot.worker is not None
        self._begin(slot, phase)
        slot.worker.send(message)

    def messages(self, timeout: float) -> Iterator[tuple[int, Message, Any]]:
        """Wait up to `timeout` for messages. Yields each with its slot and its details."""
        # Replies are read before deadlines are judged, so a pause of ours is nobody's fault.
        now = time.monotonic()
        first_deadline = min(slot.deadline for slot in self._slots)
        for key, _ in self._selector.select(min(timeout, first_deadline - now)):
            yield self._read(key.data)
        if first_deadline > now:
            return
        for index, slot in enumerate(self._slots):
            if slot.deadline > now:
                continue
            if slot.worker is None:
                self._start(index)
            else:
                limit = self._timeouts[slot.phase]
                yield self._replace(index, f"no reply within {slot.phase}_timeout, {limit:g} s")

    def close(self) -> None:
        """Let the environments that are up close themselves, and then end every process."""
        running = [(slot, slot.worker) for slot in self._slots if slot.worker is not None]
        try:
            for slot, worker in running:
                if slot.phase == "launch" and slot.deadline < math.inf:  # not worth waiting for
                    self._selector.unregister(worker.connection)
                else:
                    worker.send(Message.CLOSE)
            deadline = time.monotonic() + CLOSING_SECONDS
            while self._selector.get_map() and time.monotonic() < deadline:
                for key, _ in self._selector.select(deadline - time.monotonic()):
                    if self._receive(key.data) is None:
                        self._selector.unregister(key.fileobj)
        finally:
            self._slots = []
            for _, worker in running:
                self._launcher.kill(worker)
            self._selector.close()
            self._launcher.close()

    def _begin(self, slot: _Slot, phase: Phase) -> None:
        slot.phase, slot.deadline = phase, time.monotonic() + self._timeouts[phase]

    def _start(self, index: int) -> None:
        slot = self._slots[index]
        try:
            slot.worker = self._launcher.start(index, self._next_seed % SEEDS)
        except OSError as error:
            raise Halted(f"cannot start environment {index}: {error}; lower num_envs") from None
        self._next_seed += 1
        self._selector.register(slot.worker.connection, selectors.EVENT_READ, index)
        self._begin(slot, "launch")

    def _receive(self, index: int) -> tuple[Message, Any] | None:
        """The message that a worker has sent, or None if it has died."""
        worker = self._slots[index].worker
        assert worker is not None
        try:
            return protocol.receive(worker.connection)
        except (EOFError, OSError):
            return None

    def _read(self, index: int) -> tuple[int, Message, Any]:
        slot = self._slots[index]
        if (received := self._receive(index)) is None:
            return self._replace(index, None)
        message, details = received
        match message:
            case Message.CREATED | Message.READY | Message.REPLAY:
                slot.deadline = math.inf
            case Message.LAUNCHED:
                slot.failed_launches = 0
                self._begin(slot, "reset")
                self._record(index, "launch", **details)
            case Message.ENDED:
                self._faults_in_a_row, self._has_played = 0, True
                self._begin(slot, "reset")
            case Message.WORKING:
                self._begin(slot, "reset")
            case Message.REFUSED if not self._has_played:
                raise UserError(details)
            case Message.FAILED | Message.REFUSED:
                return self._replace(index, details)
        return index, message, details

    def _replace(self, index: int, cause: str | None) -> tuple[int, Message, None]:
        slot = self._slots[index]
        assert slot.worker is not None
        self._selector.unregister(slot.worker.connection)
        ending, output = self._launcher.kill(slot.worker)
        cause = cause or f"its worker ended with {ending}"
        phase = slot.phase
        self._record(index, "fault", phase=phase, cause=cause, output=output)
        self.restarts += 1
        if phase == "launch":
            slot.failed_launches += 1
        else:
            self._faults_in_a_row += 1
        # The first retry is at once. Later ones wait for whatever the machine lacks.
        doublings = min(slot.failed_launches, 16) - 2
        delay = min(FIRST_RETRY_SECONDS * 2**doublings, LONGEST_RETRY_SECONDS) * (doublings >= 0)
        slot.worker, slot.deadline = None, time.monotonic() + delay
        report = f"{cause}\nIts last output:\n{output}" if output else cause
        if slot.failed_launches >= self._attempts:
            raise Halted(
                f"environment {index} failed to launch {slot.failed_launches} times in a row: "
                f"{report}"
            )
        if self._faults_in_a_row >= FAULTS_WITHOUT_PROGRESS + 2 * len(self._slots):
            raise Halted(
                f"environments failed {self._faults_in_a_row} times without finishing an episode, "
                f"last in a {phase}: {report}"
            )
        return index, Message.FAILED, None

    def _record(self, index: int, event: str, **details: Any) -> None:
        worker = self._slots[index].worker
        assert worker is not None
        identity = {"slot": index, "seed": worker.seed, "pid": worker.process.pid}
        self.events.append({"event": event, "time": round(time.time(), 3)} | identity | details)
