"""What the environments' time goes to, and so what holds a run back."""

from typing import NamedTuple, Self


class Seconds(NamedTuple):
    """Running totals of the actor's clocks."""

    total: float = 0.0
    idle: float = 0.0  # that an average environment waited for actions
    inference: float = 0.0  # that the actor spent choosing actions and recording them
    learner: float = 0.0  # that it was held up by the learner

    def since(self, earlier: Self) -> "Seconds":
        return Seconds(*(now - then for now, then in zip(self, earlier, strict=True)))

    def shares(self) -> dict[str, float]:
        """The parts of an environment's time spent working, and waiting for each of the others."""
        if not (actor := self.inference + self.learner):
            return {}
        idle = min(self.idle / self.total, 1)
        return {
            "environments": 1 - idle,
            "inference": idle * self.inference / actor,
            "learner": idle * self.learner / actor,
        }

    def bottleneck(self) -> str | None:
        shares = self.shares()
        return max(shares, key=shares.__getitem__, default=None)
