"""What passes between actor and learner, episodes in and weights out, and who waits for whom."""

import queue
import threading
from collections.abc import Generator, Iterator

import torch
from torch import Tensor

from twgq_fast.training.actor import Actor
from twgq_fast.training.episode import Episode
from twgq_fast.training.tracing import stage


class Exchange:
    """Streams an actor's episodes to the learner, which publishes weights in return.

    The learner waits when it has made every update that its episodes earn. The actor waits when
    its weights would be more than `max_lag` updates short of what its episodes have earned.
    """

    def __init__(self, actor: Actor, weights: Tensor, max_lag: int) -> None:
        self._actor, self._max_lag = actor, max_lag
        self._latest = 0, weights
        self._changed = threading.Condition()
        self._closed = False

    def publish(self, version: int, weights: Tensor) -> None:
        """Offer the `weights` after `version` updates. They must not be changed afterwards."""
        with self._changed:
            self._latest = version, weights
            self._changed.notify()

    def episodes(self) -> Generator[Episode, None, None]:
        """Act on the calling thread, whenever the episodes collected so far have been taken."""
        while self._refresh_actor():
            yield from self._actor.step()

    def episodes_in_background(self, threads: int) -> Generator[Episode, None, None]:
        """The same stream from a thread that acts while the caller learns. Close it to stop."""
        stream: queue.SimpleQueue[Episode | BaseException] = queue.SimpleQueue()
        thread = threading.Thread(
            target=self._fill, args=(stream, threads), name="actor", daemon=True
        )
        thread.start()
        try:
            yield from _drain(stream)
        finally:
            with self._changed:
                self._closed = True
                self._changed.notify()
            thread.join()

    def _fill(self, stream: queue.SimpleQueue[Episode | BaseException], threads: int) -> None:
        try:
            torch.get_num_threads()  # a thread's first query sets its count, and would undo ours
            torch.set_num_threads(threads)
            for episode in self.episodes():
                stream.put(episode)
        except BaseException as error:
            stream.put(error)

    def _refresh_actor(self) -> bool:
        """Wait for weights that are new enough and load them. False once the stream is closed."""
        needed = self._actor.updates_due - self._max_lag
        with stage("wait for weights"), self._changed:
            self._changed.wait_for(lambda: self._closed or self._latest[0] >= needed)
        self._actor.load(*self._latest)
        return not self._closed


def _drain(stream: queue.SimpleQueue[Episode | BaseException]) -> Iterator[Episode]:
    while True:
        with stage("wait for episodes"):
            item = stream.get()
        if isinstance(item, BaseException):
            raise item
        yield item
