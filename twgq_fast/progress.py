"""What the commands show of a run's progress and score."""

import time
from datetime import timedelta
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.table import Column

from twgq_fast.config import Config
from twgq_fast.training.observer import Observer

RATE_WINDOW = 5.0  # seconds; the rate drifts as episodes grow longer, so only recent steps count
PLAIN_LINE_SECONDS = 30.0  # the longest silence between plain lines


def describe_score(result: dict[str, Any], episodes: int) -> str:
    env = result["env"]
    wins = "" if env == "pettingzoo" else f"win rate {result['test_win_rate']:.1%}, "
    return (
        f"{wins}return {result['test_return']:.2f}, length {result['test_length']:.1f} "
        f"over {episodes:,} {'simulator' if env == 'sim' else env} episode{'s' * (episodes != 1)}"
    )


class ProgressDisplay(Observer):
    """A live bar on a terminal; otherwise one plain line per test."""

    def __init__(self) -> None:
        self._console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._live = self._console.is_interactive
        text = TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True))
        self._bar = Progress(BarColumn(), text, console=self._console, refresh_per_second=4)
        self._task = self._bar.add_task("")
        self._total = self._steps = 0
        self._has_wins, self._score = True, ""
        self._printed = time.monotonic()
        self._marks = [(self._printed, 0)] * 2

    def started(self, config: Config, folder: Path, device: str) -> None:
        self._total, self._has_wins = config.steps, config.env != "pettingzoo"
        where = "simulator" if config.env == "sim" else f"{config.num_envs} × {config.env}"
        self._marks = [(time.monotonic(), 0)] * 2
        self._console.print(
            f"Training {config.algo} on {config.map} ({where}, {config.preset} preset, "
            f"{device}, {config.precision}) into {folder}"
        )
        if self._live:
            self._bar.start()

    def resumed(self, env_steps: int) -> None:
        self._steps, self._marks = env_steps, [(time.monotonic(), env_steps)] * 2
        self._console.print(f"Resuming after {env_steps:,} steps")

    def advanced(self, env_steps: int) -> None:
        self._steps, now = env_steps, time.monotonic()
        if now - self._marks[1][0] > RATE_WINDOW:
            self._marks = [self._marks[1], (now, env_steps)]
        if self._live or now - self._printed > PLAIN_LINE_SECONDS:
            self._show()

    def tested(self, row: dict[str, float]) -> None:
        wins, reward = row["test_win_rate"], row["test_return"]
        self._score = f"test win rate {wins:.0%}" if self._has_wins else f"test return {reward:.2f}"
        self._show()

    def warned(self, message: str) -> None:
        self._console.print(f"Warning: {message}")

    def close(self) -> None:
        if self._live:
            self._bar.stop()

    def _show(self) -> None:
        self._printed = time.monotonic()
        since, steps_then = self._marks[0]
        rate = (self._steps - steps_then) / max(self._printed - since, 1e-6)
        left = timedelta(seconds=round(max(self._total - self._steps, 0) / rate)) if rate else "?"
        line = f"{self._steps:,}/{self._total:,} steps  {rate:,.0f}/s  {left} left  {self._score}"
        if self._live:
            self._bar.update(self._task, total=self._total, completed=self._steps, description=line)
        else:
            self._console.print(line)
