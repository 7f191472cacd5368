"""Starting each run when there is room for it, and collecting what becomes of it."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from twgq_fast.envs.cores import ENVS_PER_CORE
from twgq_fast.errors import TrainingError, UserError
from twgq_fast.sweeps import folders
from twgq_fast.sweeps.folders import Result
from twgq_fast.sweeps.job import Ended, Event, Job, Note, Progress
from twgq_fast.sweeps.observer import SweepObserver
from twgq_fast.sweeps.placement import Demand
from twgq_fast.sweeps.plan import Run

Report = Callable[[Event], None]


@dataclass(frozen=True, slots=True)
class Task:
    """A run that has work left."""

    run: Run
    folder: Path
    is_new: bool
    demand: Demand

    def job(self, cores: int) -> Job:
        changes = folders.changes(self.run.config)
        if self.demand.memory_per_core:
            changes["num_envs"] = ENVS_PER_CORE * cores
        return Job(folder=self.folder.absolute(), changes=changes, cores=cores)


@dataclass(frozen=True, slots=True)
class Orders:
    stop: threading.Event  # save and end
    kill: threading.Event  # end at once


class Machines[Place](Protocol):
    """This machine or a cluster. `carry_out` is called in a thread for each run."""

    has_gpus: bool

    def take(self, task: Task, waiting: int) -> Place | None:
        """Room for the first of `waiting` runs. None only while another run has some."""

    def carry_out(self, task: Task, place: Place, report: Report, orders: Orders) -> Ended:
        """Return when the run has ended, and its folder here holds all there is of it."""

    def release(self, place: Place, following: Task | None) -> None:
        """Give back a run's room. `following` is the run that `take` is asked about next."""

    def close(self) -> None: ...


def run_all[Place](
    tasks: Sequence[Task], machines: Machines[Place], observer: SweepObserver, stop: threading.Event
) -> list[Result]:
    """The results of the runs that were started before `stop` was set."""
    waiting, results = deque(tasks), list[Result]()
    running: dict[str, tuple[Place, threading.Thread]] = {}
    events: queue.SimpleQueue[tuple[Task, Event]] = queue.SimpleQueue()
    orders = Orders(stop, threading.Event())

    def follow(task: Task, place: Place) -> None:
        try:
            if task.is_new:
                folders.prepare(task.folder, task.run)
            ending = machines.carry_out(task, place, lambda e: events.put((task, e)), orders)
        except (UserError, TrainingError) as error:
            ending = Ended(str(error))
        except Exception as error:  # whatever befalls one run, the rest go on
            ending = Ended(f"{type(error).__name__}: {error}")
        events.put((task, ending))

    try:
        while True:
            while waiting and not stop.is_set():
                if (place := machines.take(waiting[0], len(waiting))) is None:
                    break
                task = waiting.popleft()
                observer.started(task.run)
                thread = threading.Thread(target=follow, args=(task, place), daemon=True)
                thread.start()
                running[task.run.name] = place, thread
            if not running:
                return results
            task, event = events.get()
            if isinstance(event, Progress):
                observer.advanced(task.run, event.env_steps, event.score)
            elif isinstance(event, Note):
                observer.noted(task.run, event.text)
            else:
                following = waiting[0] if waiting and not stop.is_set() else None
                machines.release(running.pop(task.run.name)[0], following)
                results.append(_result(task, event))
                observer.ended(results[-1])
    finally:
        orders.kill.set()
        for _, thread in running.values():
            thread.join()


def _result(task: Task, ending: Ended) -> Result:
    name, folder = task.run.name, task.folder
    try:
        found = folders.standing(folder, task.run)
    except UserError as error:
        return Result(name, folder, "failed", error=ending.error or str(error))
    if ending.error is not None:
        return Result(name, folder, "failed", error=ending.error)
    return found if found.status == "finished" else Result(name, folder, "interrupted")
