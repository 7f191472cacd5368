"""Runs on a Ray cluster, whose folders are mirrored here as they go."""

import math
import threading
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from twgq_fast.errors import TrainingError, UserError
from twgq_fast.sweeps import connection, mirror
from twgq_fast.sweeps.job import Ended, Note
from twgq_fast.sweeps.luggage import Luggage
from twgq_fast.sweeps.node import SweepWorker
from twgq_fast.sweeps.placement import Demand, Room, cores_each
from twgq_fast.sweeps.schedule import Orders, Report, Task
from twgq_fast.training.run_files import saved_states
from twgq_fast.training.run_folder import RunFolder

ATTEMPTS = 3  # in a row that bring no new state
TRANSFERS = 8  # at once, which bounds the memory that they take here
NOTE_SECONDS = 30.0  # of waiting for a worker, before the user is told
ABSENT_SECONDS = 120.0  # that a run waits for a node, once none is left that could hold it


class _Abandoned(Exception):
    """The sweep is ending, and will not wait for the worker."""


@dataclass(slots=True)
class Seat:
    """Resources to ask Ray for, and the worker that has them."""

    cores: int
    memory: int
    has_gpu: bool
    worker: Any = None

    def suits(self, demand: Demand) -> bool:
        return (
            self.has_gpu == bool(demand.gpu_memory)
            and demand.cores <= self.cores <= demand.most_cores
            and demand.memory_with(self.cores) <= self.memory
        )


class Cluster:
    def __init__(
        self, address: str, plugins: tuple[Path, ...], jobs: int | None, runs_per_gpu: int
    ) -> None:
        self._jobs, self._runs_per_gpu = jobs, runs_per_gpu
        self._luggage = Luggage(plugins)
        self._ray = connection.import_ray()
        self._is_ours = connection.connect(address)
        self._workers = self._ray.remote(SweepWorker)
        self._seats: list[Seat] = []
        self._spare: Seat | None = None  # kept for the next run, whose imports it has done
        self._transfers = threading.Semaphore(TRANSFERS)
        self._rooms_seen = (-math.inf, list[Room]())
        self._absent_since: dict[Demand, float] = {}
        self.has_gpus = any(room.gpu_places for room in self._rooms())

    def check(self, demand: Demand) -> None:
        """Refuse a run that no node could hold, for which Ray would wait for ever."""
        rooms = self._rooms()
        if cores_each(demand, rooms, 1) is None:
            gpu = "a GPU, " if demand.gpu_memory else ""
            sizes = {
                f"{room.cores} CPUs, {room.gpu_places // self._runs_per_gpu} GPUs and "
                f"{room.memory / 1e9:,.1f} GB"
                for room in rooms
            }
            raise UserError(
                f"a run needs {gpu}a CPU and about {demand.memory_with(1) / 1e9:,.1f} GB of "
                f"memory, which no node of the cluster has. Its nodes have: "
                f"{'; '.join(sorted(sizes))}"
            )

    def take(self, task: Task, waiting: int) -> Seat | None:
        demand, rooms = task.demand, self._rooms()
        seat, self._spare = self._spare, None
        if seat is None:
            runs = min(waiting + len(self._seats), self._jobs or math.inf)
            cores = cores_each(demand, rooms, int(runs)) or 1
            if len(self._seats) >= max(min(runs, sum(r.holds(demand, cores) for r in rooms)), 1):
                return None
            seat = Seat(cores, math.ceil(demand.memory_with(cores)), bool(demand.gpu_memory))
        self._seats.append(seat)
        return seat

    def carry_out(self, task: Task, place: Seat, report: Report, orders: Orders) -> Ended:
        with closing(RunFolder(task.folder)):  # keeps `twgq resume` out
            failures = 0
            while True:
                before = _latest_state(task.folder)
                ending = self._attempt(task, place, report, orders)
                failures = 1 if _latest_state(task.folder) != before else failures + 1
                if not ending.is_lost:
                    return ending
                if orders.stop.is_set():
                    return Ended()
                if failures == ATTEMPTS:
                    return Ended(f"{ending.error}, in each of {ATTEMPTS} attempts")
                report(Note(f"{ending.error}; going on from its latest state"))

    def release(self, place: Seat, following: Task | None) -> None:
        self._seats = [seat for seat in self._seats if seat is not place]
        if place.worker is not None and following and place.suits(following.demand):
            self._spare = place
        else:
            self._dismiss(place)

    def close(self) -> None:
        for seat in filter(None, (*self._seats, self._spare)):
            self._dismiss(seat)
        if self._is_ours:
            self._ray.shutdown()

    def _attempt(self, task: Task, seat: Seat, report: Report, orders: Orders) -> Ended:
        errors = self._ray.exceptions
        try:
            self._engage(task.demand, seat, report, orders)
            return self._follow(task, seat, report, orders)
        except BaseException as error:
            self._dismiss(seat)  # it may be in the middle of a run
            if isinstance(error, _Abandoned):
                return Ended()
            if not isinstance(error, errors.RayError):
                raise
            if isinstance(error, errors.RayTaskError):  # such as a full disk on the node
                return Ended(f"its worker failed: {_gist(error.cause)}", is_lost=True)
            return Ended(f"its worker was lost ({_gist(error)})", is_lost=True)

    def _engage(self, demand: Demand, seat: Seat, report: Report, orders: Orders) -> None:
        """Wait until the seat has a worker with an empty folder."""
        if seat.worker is None:
            # Rounded down, to Ray's unit, so that the shares add up to no more than one GPU.
            share = math.floor(1e4 / self._runs_per_gpu) / 1e4
            seat.worker = self._workers.options(
                num_cpus=seat.cores, num_gpus=share * seat.has_gpu, memory=seat.memory
            ).remote()
        cleared, note_at = seat.worker.clear.remote(), time.monotonic() + NOTE_SECONDS
        while not self._ray.wait([cleared], timeout=0.5)[0]:
            now = time.monotonic()
            if orders.stop.is_set() or orders.kill.is_set():
                raise _Abandoned
            if any(room.holds(demand, seat.cores) for room in self._rooms()):
                self._absent_since.pop(demand, None)
            elif now - self._absent_since.setdefault(demand, now) > ABSENT_SECONDS:
                raise TrainingError("the cluster no longer has a node that can hold this run")
            if now > note_at:
                note_at = math.inf
                report(Note("waiting for room on the cluster"))
        self._ray.get(cleared)

    def _follow(self, task: Task, seat: Seat, report: Report, orders: Orders) -> Ended:
        def answer(call: Any) -> Any:
            while not orders.kill.is_set():
                if self._ray.wait([call], timeout=0.5)[0]:
                    return self._ray.get(call)
            raise _Abandoned

        worker = seat.worker
        init_from = None if _latest_state(task.folder) else task.run.config.init_from
        with self._transfers:
            # Both states, in case the latest cannot be read.
            for batch in mirror.Sender(task.folder).batches(states=2):
                answer(worker.receive.remote(batch))
        answer(worker.start.remote(*self._luggage.pack(task.job(seat.cores), init_from)))
        while True:
            events = answer(worker.poll.remote(orders.stop.is_set()))
            while True:
                with self._transfers:
                    if (changes := answer(worker.fetch.remote())) is None:
                        break
                    mirror.apply(task.folder, changes)
            for event in events:
                if isinstance(event, Ended):
                    return event
                report(event)

    def _dismiss(self, seat: Seat) -> None:
        worker, seat.worker = seat.worker, None
        if worker is not None:
            self._ray.kill(worker)

    def _rooms(self) -> list[Room]:
        """The living nodes, as of a second ago at most."""
        seen_at, rooms = self._rooms_seen
        if time.monotonic() - seen_at > 1:
            nodes = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
            rooms = [
                Room(
                    int(node.get("CPU", 0)),
                    node.get("memory", 0),
                    int(node.get("GPU", 0)) * self._runs_per_gpu,
                )
                for node in nodes
            ]
            self._rooms_seen = time.monotonic(), rooms
        return rooms


def _latest_state(folder: Path) -> Path | None:
    return next(reversed(saved_states(folder)), None)


def _gist(error: BaseException) -> str:
    """The last line of one of Ray's long messages, which is the one with the cause."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return lines[-1].strip().split(". ")[0].rstrip(".")[:300]
