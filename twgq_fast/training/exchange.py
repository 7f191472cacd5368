"""What passes between actor and learner, episodes in and weights out, and who waits for whom."""

import threading
from collections import deque

from torch import Tensor

from twgq_fast.training.actor import Actor
from twgq_fast.training.episode import Episode
from twgq_fast.training.hardware import use_threads
from twgq_fast.training.streams import Published
from twgq_fast.training.tracing import stage

PATIENCE = 0.05  # seconds that the learner waits for an episode before it looks up


class Exchange:
    """Streams an actor's episodes to the learner, which publishes weights in return.

    The learner waits when it has made every update that its episodes earn. The actor waits when
    its weights would be more than `max_lag` updates short of what its episodes have earned. It
    acts on a thread of its own that computes with `threads`, or if that is None, on the learner's
    whenever the learner is out of episodes.

    A GPU may be several updates behind the host that queues them. An actor on its own thread
    takes the newest weights that are ready, and waits for later ones only to keep to `max_lag`.

    Attributes:
        pending: the episodes that have ended and not been taken.
    """

    def __init__(self, actor: Actor, weights: Tensor, max_lag: int, threads: int | None) -> None:
        self._actor, self._max_lag, self._threads = actor, max_lag, threads
        self._offers = deque([Published.now(0, weights)])  # oldest first
        self.pending: deque[Episode] = deque()
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._pausing = False
        self._error: BaseException | None = None

    def publish(self, version: int, weights: Tensor) -> None:
        """Offer the `weights` after `version` updates. They must not be changed afterwards."""
        published = Published.now(version, weights)
        with self._changed:
            self._offers.append(published)
            self._drop_offers(version - self._max_lag)
            self._changed.notify_all()

    def take(self) -> Episode | None:
        """The oldest pending episode, or None if there is none yet. Raises the actor's errors."""
        if self._threads is None:
            if not self.pending:
                self._step_actor()
        else:
            if self._thread is None and self._error is None:
                self._thread = threading.Thread(
                    target=self._act, args=(self._threads,), name="actor", daemon=True
                )
                self._thread.start()
            with stage("wait for episodes"), self._changed:
                self._changed.wait_for(lambda: self.pending or self._error, PATIENCE)
        self.raise_error()
        return self.pending.popleft() if self.pending else None

    def pause(self) -> None:
        """Stop the actor between two steps, until the next `take`."""
        if self._thread is not None:
            with self._changed:
                self._pausing = True
                self._changed.notify_all()
            self._thread.join()
            self._thread, self._pausing = None, False

    def raise_error(self) -> None:
        if self._error is not None:
            raise self._error

    def _act(self, threads: int) -> None:
        try:
            use_threads(threads)
            while not self._pausing:
                self._step_actor()
        except BaseException as error:
            with self._changed:
                self._error = error
                self._changed.notify_all()

    def _drop_offers(self, needed: int) -> None:
        """Leave first the weights to act with, which are of version `needed` or later."""
        offers, in_turn = self._offers, self._threads is None
        while len(offers) > 1 and (in_turn or offers[0].version < needed or offers[1].is_ready()):
            offers.popleft()

    def _step_actor(self) -> None:
        needed = self._actor.updates_due - self._max_lag
        with self._changed:
            if self._offers[-1].version < needed:
                with stage("wait for weights"):
                    self._changed.wait_for(
                        lambda: self._pausing or self._offers[-1].version >= needed
                    )
                if self._pausing:
                    return
            self._drop_offers(needed)
            published = self._offers[0]
        self._actor.load(published)
        if episodes := self._actor.step():
            with self._changed:
                self.pending.extend(episodes)
                self._changed.notify_all()
