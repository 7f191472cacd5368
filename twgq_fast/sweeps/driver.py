"""A sweep from its file to its results."""

import threading
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from twgq_fast import interrupts
from twgq_fast.envs.arguments import checked_integer
from twgq_fast.plugins import load_plugins
from twgq_fast.sweeps import folders
from twgq_fast.sweeps.cluster import Cluster
from twgq_fast.sweeps.demand import Estimator
from twgq_fast.sweeps.folders import Result
from twgq_fast.sweeps.local import ThisMachine
from twgq_fast.sweeps.observer import SweepObserver
from twgq_fast.sweeps.placement import RUNS_PER_GPU, Demand
from twgq_fast.sweeps.plan import Run, about, plan
from twgq_fast.sweeps.schedule import Machines, Task, run_all
from twgq_fast.sweeps.sweep_file import MAX_RUNS
from twgq_fast.training import origins


def default_out(file: Path) -> Path:
    """The same each time, so that the same command goes on with a sweep."""
    return Path("runs", file.stem.strip(".") or "sweep")


def sweep(
    file: str | Path,
    out: str | Path | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    runs_per_gpu: int = RUNS_PER_GPU,
    address: str | None = None,
    plugins: Iterable[str | Path] = (),
    dry_run: bool = False,
    observer: SweepObserver | None = None,
    stop: threading.Event | None = None,
) -> list[Result]:
    """Carry out those runs of the sweep `file` that are not finished in `out`, and return them all.

    The arguments are those of `twgq sweep`, with `settings` for `--set`, and `stop` is as in
    `train`. A run that fails raises nothing: its result has the error.
    """
    if jobs is not None:
        checked_integer("jobs", jobs, 1, MAX_RUNS)
    checked_integer("runs_per_gpu", runs_per_gpu, 1, 100)
    files, observer = tuple(map(Path, plugins)), observer or SweepObserver()
    load_plugins(files)
    runs = plan(Path(file), settings or {})
    folder = default_out(Path(file)) if out is None else Path(out)
    with ExitStack() as resources:
        if not dry_run:
            resources.enter_context(folders.held(folder))
        before = folders.survey(folder, runs)
        left = [(run, r) for run, r in zip(runs, before, strict=True) if r.status != "finished"]
        if not left:
            observer.planned(before)
            return before
        machines = resources.enter_context(closing(_machines(address, files, jobs, runs_per_gpu)))
        tasks = _checked_tasks(left, machines)
        observer.planned(before)
        if dry_run:
            return before
        # Entered last and left last: a signal takes its usual effect once all is cleaned up.
        with interrupts.deferred(stop) as stop, resources:
            ended = {result.name: result for result in run_all(tasks, machines, observer, stop)}
    return [ended.get(result.name, result) for result in before]


def _machines(
    address: str | None, plugins: tuple[Path, ...], jobs: int | None, runs_per_gpu: int
) -> Machines[Any]:
    if address is None:
        return ThisMachine(plugins, jobs, runs_per_gpu)
    return Cluster(address, plugins, jobs, runs_per_gpu)


def _checked_tasks(left: list[tuple[Run, Result]], machines: Machines[Any]) -> list[Task]:
    estimator = Estimator(has_gpus=machines.has_gpus, is_local=isinstance(machines, ThisMachine))
    demands: dict[tuple[str, bool], Demand] = {}
    tasks = []
    for run, result in left:
        group, is_new = run.name.rpartition("/")[0], result.status == "new"  # without the seed
        if (group, is_new) not in demands:
            with about(group):
                if is_new:
                    origins.initial_weights(run.config)
                demands[group, is_new] = estimator.demand(run.config)
                if isinstance(machines, Cluster):
                    machines.check(demands[group, is_new])
        tasks.append(Task(run, result.folder, is_new, demands[group, is_new]))
    return tasks
