"""Following a sweep from outside."""

from twgq_fast.sweeps.folders import Result
from twgq_fast.sweeps.plan import Run


class SweepObserver:
    """Subclasses override what they need; all calls come from the calling thread."""

    def planned(self, results: list[Result]) -> None:
        """All has been checked. Each run is new, unfinished or finished."""

    def started(self, run: Run) -> None:
        """A run has been given its place."""

    def advanced(self, run: Run, env_steps: int, score: str) -> None:
        """It has got this far, and `score` describes its latest test."""

    def noted(self, run: Run, text: str) -> None:
        """It has resumed, lost its worker or has to wait."""

    def ended(self, result: Result) -> None:
        """It has finished, failed or been interrupted."""
