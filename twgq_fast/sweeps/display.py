"""What `twgq sweep` shows while it runs."""

import time
from collections import Counter

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn
from rich.table import Column

from twgq_fast.progress import PLAIN_LINE_SECONDS, describe_score
from twgq_fast.sweeps.folders import Result
from twgq_fast.sweeps.job import LOG
from twgq_fast.sweeps.observer import SweepObserver
from twgq_fast.sweeps.plan import Run


def tally(results: list[Result]) -> str:
    """Such as "12 runs: 4 finished, 8 new"."""
    counts = Counter(result.status for result in results)
    parts = ", ".join(f"{count:,} {status}" for status, count in sorted(counts.items()))
    return f"{len(results):,} run{'s' * (len(results) != 1)}: {parts}"


def describe_failure(result: Result) -> str:
    log = result.folder / LOG
    return f"{result.error}\n    Its log is {log}" if log.exists() else str(result.error)


class SweepDisplay(SweepObserver):
    """On a terminal, a live bar for each run under way; otherwise a plain line now and then."""

    def __init__(self) -> None:
        self._console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._live = self._console.is_interactive
        name, text = (
            TextColumn(template, markup=False, table_column=Column(no_wrap=True))
            for template in ("{task.fields[name]}", "{task.description}")
        )
        self._bars = Progress(
            name, BarColumn(20), text, console=self._console, refresh_per_second=4
        )
        self._rows: dict[str, TaskID] = {}
        self._printed: dict[str, float] = {}
        self._ended = self._total = 0

    def planned(self, results: list[Result]) -> None:
        self._ended, self._total = sum(r.status == "finished" for r in results), len(results)
        self._console.print(tally(results))
        if self._live:
            self._bars.start()

    def started(self, run: Run) -> None:
        self._rows[run.name] = self._bars.add_task("starting", total=None, name=run.name)
        self._printed[run.name] = time.monotonic()
        if not self._live:
            self.noted(run, "started")

    def advanced(self, run: Run, env_steps: int, score: str) -> None:
        total = run.config.steps
        line = f"{env_steps:,}/{total:,} steps  {score}".rstrip()
        self._bars.update(self._rows[run.name], total=total, completed=env_steps, description=line)
        if not self._live and time.monotonic() - self._printed[run.name] > PLAIN_LINE_SECONDS:
            self._printed[run.name] = time.monotonic()
            self.noted(run, line)

    def noted(self, run: Run, text: str) -> None:
        self._console.print(f"{run.name}: {text}")

    def ended(self, result: Result) -> None:
        self._bars.remove_task(self._rows.pop(result.name))
        self._ended += 1
        line = f"[{self._ended}/{self._total}] {result.name}: {result.status}"
        if summary := result.summary:
            score = describe_score(summary, summary["test_episodes"])
            line += f" in {summary['wall_seconds']:.1f} s: {score}"
        elif result.error:
            line += f": {describe_failure(result)}"
        self._console.print(line)

    def close(self) -> None:
        if self._live:
            self._bars.stop()
