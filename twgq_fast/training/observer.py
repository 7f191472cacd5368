"""Following a run from outside."""

from pathlib import Path

from twgq_fast.config import Config


class Observer:
    """Follows a run. Subclasses override what they need; all calls come from the calling thread."""

    def started(self, config: Config, folder: Path, device: str) -> None:
        """Start-up is over. `config` has its open choices settled."""

    def resumed(self, env_steps: int) -> None:
        """The run that has just started goes on from a saved state."""

    def advanced(self, env_steps: int) -> None:
        """An episode has been learned from."""

    def tested(self, row: dict[str, float]) -> None:
        """A row has been added to metrics.jsonl."""

    def warned(self, message: str) -> None:
        """Something went wrong that the run can survive."""
