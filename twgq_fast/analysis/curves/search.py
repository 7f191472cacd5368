"""Finding and reading the runs under the paths that a user gives, each of them once."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from twgq_fast.analysis.curves import curves_file, run_folders, sacred, settings
from twgq_fast.analysis.curves.run import PYMARL, SECONDS, STEPS, Run
from twgq_fast.errors import UserError

Reader = Callable[[Path, Collection[str]], Run]


def read_runs(
    paths: Sequence[Path], simulated: Sequence[Path], metrics: Collection[str], notes: list[str]
) -> list[Run]:
    """PyMARL's runs under `simulated` played on SimEnv, which their files cannot tell."""
    runs: list[Run] = []
    seen: set[Path] = set()
    assumed = 0
    for path in (*simulated, *paths):
        for run in _read_path(path, metrics, seen, notes):
            if run.trainer == PYMARL and run.env == "smac":
                if path in simulated:
                    run = replace(run, env="sim")
                else:
                    assumed += path.is_dir()
            runs.append(run)
    if assumed:
        notes.append(
            "Sacred's SMAC runs are taken as StarCraft II's; "
            "give those that played on SimEnv with --simulated PATH"
        )
    return _without_copies(runs, notes)


def _read_path(
    path: Path, metrics: Collection[str], seen: set[Path], notes: list[str]
) -> Iterator[Run]:
    if not os.path.exists(path):  # noqa: PTH110 (Path's raises on a name that is too long)
        raise UserError(f"{path} does not exist")
    sources = list(_folders(path, notes)) if path.is_dir() else [(path, None)]
    if not sources:
        raise UserError(f"{path} holds no run folder and no Sacred folder")
    for source, reader in sources:
        if (real := source.resolve()) in seen:
            continue
        seen.add(real)
        try:
            runs = [reader(source, metrics)] if reader else _read_file(source, metrics)
            for run in runs:
                _check_preset(run)
            yield from runs
        except UserError as error:
            if source == path:
                raise
            notes.append(f"left out a run: {error}")  # one of hundreds should not stop the rest


def _read_file(path: Path, metrics: Collection[str]) -> list[Run]:
    if path.suffix.lower() not in (".csv", ".tsv", ".txt"):
        raise UserError(f"{path} is neither a folder nor a CSV file of curves; give its folder")
    return curves_file.read(path, metrics)


def _check_preset(run: Run) -> None:
    try:
        settings.defaults(run)
    except UserError as error:
        raise UserError(f"{run.source}: {error}") from None


def _folders(root: Path, notes: list[str]) -> Iterator[tuple[Path, Reader | None]]:
    def report(error: OSError) -> None:
        notes.append(f"cannot search {error.filename}: {error.strerror}")

    visited = set()  # links may lead in a circle
    for name, folders, files in os.walk(root, onerror=report, followlinks=True):
        folder, names = Path(name), {*folders, *files}
        inside, folders[:] = sorted(folders), []
        if (real := folder.resolve()) in visited:
            continue
        visited.add(real)
        if run_folders.is_run_folder(names):
            yield folder, run_folders.read
        elif sacred.is_sacred_folder(names):
            yield folder, sacred.read
        else:
            folders += (each for each in inside if not each.startswith("."))


def _without_copies(runs: list[Run], notes: list[str]) -> list[Run]:
    """A copied folder, or a run that a file of curves also holds, is not one more seed."""
    kept: dict[tuple[str, ...], list[Run]] = defaultdict(list)
    copies = []
    for run in sorted(runs, key=lambda run: -len(run.columns[STEPS])):
        peers = kept[run.trainer, run.env, run.map, run.algo, run.label, run.seed]
        if any(_begins(run, other) for other in peers):
            copies.append(run)
        else:
            peers.append(run)
    if copies:
        notes.append(f"counted once, as copies of other runs: {list_sources(copies)}")
    return [run for run in runs if run not in copies]


def _begins(run: Run, longer: Run) -> bool:
    """Whether `run` is `longer`, or an earlier copy of it, to the digits that a CSV file keeps."""
    count = len(run.columns[STEPS])
    if not count or not np.array_equal(run.columns[STEPS], longer.columns[STEPS][:count]):
        return False
    ours, theirs = settings.complete(run), settings.complete(longer)
    return set(settings.differing([ours, theirs])) <= {"steps"} and all(
        np.allclose(run.columns[name], longer.columns[name][:count], rtol=1e-4, equal_nan=True)
        for name in (run.columns.keys() & longer.columns.keys()) - {SECONDS}
    )


def list_sources(runs: Sequence[Run]) -> str:
    more = f" and {len(runs) - 3} more" if len(runs) > 3 else ""
    return "; ".join(run.source for run in runs[:3]) + more
